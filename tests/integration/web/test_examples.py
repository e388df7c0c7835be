"""The code blocks of docs/api.md, against a real worker."""

import os
import re
import subprocess
import sys
from pathlib import Path

from deploy.local.install import java_libraries, require
from deploy.local.kafka import POM

ROOT = Path(__file__).parents[3]


def test_every_example_works(site, serve, tmp_path):
    site.start()
    web = serve()
    page = (ROOT / "docs/api.md").read_text()
    ours = {
        "127.0.0.1:8080": f"127.0.0.1:{web.port}",
        "localhost:9092": site.services.kafka,
        "streamproc.votes": f"{site.name}.votes",
    }
    for usual, own in ours.items():
        page = page.replace(usual, own)
    runners = {
        "sh": ["sh", "-e"],
        "python": [sys.executable],
        "java": [require("java"), "-cp", f"{java_libraries(POM)}/*"],
    }
    environment = os.environ | {"STREAMPROC_NAME": site.name, "PYTHONPATH": str(ROOT)}

    def run(language, code):
        file = tmp_path / f"Example.{language}"
        file.write_text(code)
        return subprocess.check_output([*runners[language], file], env=environment, text=True, timeout=300)

    post, read, client, notebook, java = re.findall(r"```(\w+)\n(.*?)```", page, re.S)
    assert run(*post) == '{"accepted":1,"rejected":[]}' * 5
    site.wait(lambda: web.listed() == ["42"], "the item to be listed", 60)
    assert '"p_popular"' in run(*read)
    assert run(*client).startswith("43 0.")
    assert run(*notebook).split()[1].startswith("0.727")
    run(*java)
    site.wait(lambda: "44" in web.listed(), "the item from Java to be listed", 60)
