"""Finds the programs and Java libraries that the servers need, and installs those that are missing."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

CACHE = user_cache_path("streamproc-servers")
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class InstallError(Exception):
    """A program is missing and could not be installed. The message is one line that says what to install."""


@dataclass(frozen=True)
class Program:
    """A command, the least major version that will do, and the packages that hold it."""

    command: str
    major: int
    debian: str
    conda: str | None
    folders: str = ""  # a pattern for where Debian puts it, if that is not on the PATH


PROGRAMS = {
    program.command: program
    for program in (
        Program("java", 17, "default-jdk-headless", "openjdk=21"),
        Program("javac", 17, "default-jdk-headless", "openjdk=21"),
        Program("mvn", 3, "maven", "maven"),
        Program("redis-server", 7, "redis-server", "redis-server>=7"),
        Program("chromium", 100, "chromium", None),
        # Under root it runs as another user, who could not read root's cache.
        Program("postgres", 14, "postgresql", "postgresql" if os.geteuid() else None, "usr/lib/postgresql/*/bin"),
        Program("mysqld", 8, "mysql-server-core-8.0", "mysql-server"),
    )
}


def require(command: str) -> str:
    """The path of a recent enough `command`. A missing one comes from conda-forge, into the cache, or else from apt."""
    program = PROGRAMS[command]
    with _lock("programs"):
        for install in (None, _install_from_conda, _install_from_apt):
            if install:
                install(program)
            if path := _find(program):
                return path
    raise InstallError(
        f"Install {command} {program.major} or later (on Debian: sudo apt-get install {program.debian}), and try again."
    )


def java_libraries(pom: Path) -> Path:
    """A cached folder of the jars that a Maven project depends on."""
    folder = CACHE / f"jars-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    with _lock(folder.name):
        if not folder.exists():
            print(f"Fetching the Java libraries of {pom} ...", file=sys.stderr)
            # Renaming last keeps an interrupted download from passing for a whole one.
            partial = folder.with_suffix(".partial")
            command = [require("mvn"), "-q", "-B", "-f", str(pom), COPY_DEPENDENCIES, f"-DoutputDirectory={partial}"]
            if subprocess.run(command, env=_java_environment(), stdout=sys.__stderr__, check=False).returncode:
                raise InstallError(f"Maven could not fetch the libraries of {pom}. Check that it reaches its registry.")
            partial.rename(folder)
    return folder


def _lock(name: str) -> FileLock:
    CACHE.mkdir(parents=True, exist_ok=True)
    return FileLock(CACHE / f"{name}.lock", is_singleton=True)


def _java_environment() -> dict[str, str]:
    return os.environ | {"JAVA_HOME": str(Path(require("java")).resolve().parents[1])}


def _prefix(program: Program) -> Path:
    return CACHE / program.debian


def _find(program: Program) -> str | None:
    environment = _java_environment() if program.command == "mvn" else None
    for folders in (None, _prefix(program) / "bin", *(Path("/").glob(program.folders) if program.folders else ())):
        if path := shutil.which(program.command, path=folders):
            banner = subprocess.run([path, "--version"], env=environment, capture_output=True, text=True, check=False)
            version = re.search(r"(?:\s|v=)(\d+)[.\s]", banner.stdout)
            if version and int(version[1]) >= program.major:
                return path
    return None


def _install_from_conda(program: Program) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda and program.conda:
        print(f"Installing {program.conda} from conda-forge into {_prefix(program)} ...", file=sys.stderr)
        channel = ["--override-channels", "-c", "conda-forge"]
        _run([conda, "create", "-q", "-y", "-p", str(_prefix(program)), *channel, program.conda])


def _install_from_apt(program: Program) -> None:
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if all(map(shutil.which, ["apt-get", *as_root[:1]])):
        print(f"Installing {program.debian} with apt ...", file=sys.stderr)
        apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        _run([*apt, "update"])
        _run([*apt, "install", "-y", "--no-install-recommends", program.debian])


def _run(command: list[str]) -> None:
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
