"""The package as users install it, with only its declared dependencies and far from this checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.integration.deployment import ROOT
from tests.integration.results import closed, simulated

UV = [sys.executable, "-m", "uv", "--quiet"]


def call(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def wheel(folder):
    call(*UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    shutil.copytree(ROOT / "streamproc", folder / "streamproc")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Add the package"]):
        call(*git, *step)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize(("package", "seed"), [(wheel, 11), (git_url, 12)])
def test_replay_and_run_work_once_installed(site, tmp_path, package, seed):
    venv, log = tmp_path / "venv", closed(simulated(3000, seed))
    call(*UV, "venv", "--python", sys.executable, venv)
    call(*UV, "pip", "install", "--python", venv, "-c", ROOT / "constraints.txt", package(tmp_path / "source"))
    site.program = [str(venv / "bin" / "streamproc")]
    site.variables = {"PYTHONPATH": ""}
    replayed = site.replay(log)
    site.start()
    site.send(log)
    site.results().assert_same(replayed)
