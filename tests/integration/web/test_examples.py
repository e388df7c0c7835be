"""The code blocks of docs/api.md, against `make live`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from deploy.live import Streamproc
from deploy.local import free_port, wait_until
from deploy.local.install import java_libraries, require
from deploy.local.kafka import POM

ROOT = Path(__file__).parents[3]


class Live(Streamproc):
    """All that `make live` starts."""

    def command(self):
        return ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "deploy.live", "--port", str(self.port)]

    def ready(self):
        return "Ctrl-C" in self.log.read_text()

    def kill(self):
        self.stop()  # so that it stops its servers

    def get(self, path):
        with urlopen(f"http://127.0.0.1:{self.port}{path}") as response:
            return json.load(response)

    def listed(self, query):
        return [each["item"] for each in self.get(f"/v1/rankings{query}")["items"]]


@pytest.fixture
def live(tmp_path):
    with Live(tmp_path / "live", [], free_port()) as running:
        wait_until(lambda: running.listed("") and running.get("/v1/results")["items"] > 100, "the site's history", 240)
        yield running


def test_every_example_works(live, tmp_path):
    page = (ROOT / "docs/api.md").read_text().replace("127.0.0.1:8080", f"127.0.0.1:{live.port}")
    page = page.replace("localhost:9092", re.search(r"--kafka (\S+)", live.log.read_text())[1])
    runners = {
        "sh": ["sh", "-e"],
        "python": [sys.executable],
        "java": [require("java"), "-cp", f"{java_libraries(POM)}/*"],
    }
    environment = os.environ | {"PYTHONPATH": str(ROOT)}

    def run(language, code):
        file = tmp_path / f"Example.{language}"
        file.write_text(code)
        return subprocess.check_output([*runners[language], file], env=environment, text=True, timeout=300)

    post, read, client, pages, notebook, java = re.findall(r"```(\w+)\n(.*?)```", page, re.S)
    assert run(*post) == '{"accepted":1,"rejected":[]}' * 6
    wait_until(lambda: live.listed("?venue=news") == ["42"], "the item to be listed")
    wait_until(lambda: 5 in [each.get("up") for each in live.get("/v1/items/42")["scores"]], "the item's score")
    assert run(*read).count('"headline":"Hello"') >= 2
    assert run(*pages).startswith("42 Hello 0.")
    assert run(*client).startswith("43 0.")
    assert run(*notebook).split()[1].startswith("0.727")
    run(*java)
    wait_until(lambda: "44" in live.listed("?venue=news"), "the item from Java to be listed")
    assert all(each["headline"] for each in live.get("/v1/feed?venue=harbour")["items"])
