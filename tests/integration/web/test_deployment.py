"""All of deploy/ that can be checked without a container engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import kubernetes_validate
import pytest
import yaml

from streamproc.cli.main import main
from streamproc.settings.file import setting_names

DEPLOY = Path(__file__).parents[3] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = [
    manifest
    for name in ("worker", "dashboard", "sink")
    for manifest in yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
]
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def tool(name, *arguments, **variables):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return subprocess.run([name, *arguments], cwd=DEPLOY, env=os.environ | variables, capture_output=True, text=True)


def test_the_containers_commands_pass_their_probes_and_give_every_metric_that_is_named(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("STREAMPROC_DATABASE", f"sqlite:///{tmp_path}/site.db")
    monkeypatch.setenv("STREAMPROC_TOKEN", "a-token-that-may-write")
    pods = [each["spec"]["template"]["spec"] for each in MANIFESTS if each["kind"] == "Deployment"]
    servers = {}
    for container in (pod["containers"][0] for pod in pods):
        name, arguments = container["name"], container["args"]
        assert arguments == COMPOSE[name]["command"]
        assert arguments[-2:] == ["--port", str(container["ports"][0]["containerPort"])]
        servers[name] = serve(*(each.replace("0.0.0.0", "127.0.0.1") for each in arguments[1:-2]), command=arguments[0])
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            with urlopen(servers[name].url + container[probe]["httpGet"]["path"]) as response:
                assert response.status == 200
        check = COMPOSE[name]["healthcheck"]["test"][-1].replace(arguments[-1], str(servers[name].port))
        subprocess.run([sys.executable, "-c", check], check=True)
    named = set(re.findall(r"streamproc_\w+", (DEPLOY / "prometheus/alerts.yml").read_text() + " ".join(QUERIES)))
    unserved = set(named)
    for name in ("worker", "sink"):
        with urlopen(f"{servers[name].url}/metrics") as response:
            unserved -= set(re.findall(r"^streamproc_\w+", response.read().decode(), re.M))
    assert unserved == set()
    assert len(named) > 5


def test_every_variable_is_a_setting():
    text = "".join((DEPLOY / file).read_text() for file in ("compose.yaml", "kubernetes/kustomization.yaml"))
    named = {name.lower() for name in re.findall(r"STREAMPROC_(\w+)", text)}
    assert named - set(setting_names()) == set()


def test_the_images_warm_up_commands_work(tmp_path):
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    subprocess.run([sys.executable, "-c", re.search(r'RUN python -c "(.*)"', dockerfile)[1]], check=True)
    commands = re.findall(r"&& streamproc (.*) \\", dockerfile)
    assert [main(shlex.split(command.replace("/tmp/", f"{tmp_path}/"))) for command in commands] == [0, 0]
    assert '"outcome"' in (tmp_path / "warm.out").read_text()


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda each: f"{each['kind']}-{each['metadata']['name']}")
def test_manifests_follow_the_kubernetes_schemas(manifest):
    assert kubernetes_validate.validate(manifest, "1.33", strict=True) == "1.33"


def test_kustomize_fills_in_the_image():
    run = tool("kubectl", "kustomize", "kubernetes")
    assert set(re.findall(r"image: (.*)", run.stdout)) == {"registry.example.com/streamproc:0.1.0"}, run.stderr


def test_compose_needs_its_secrets_and_publishes_only_on_loopback():
    secrets = {"STREAMPROC_TOKEN": "a-token-that-may-write", "GRAFANA_PASSWORD": "a-password"}
    run = tool("docker-compose", "config", **secrets)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("published:") == run.stdout.count("host_ip: 127.0.0.1") == 4
    assert "STREAMPROC_TOKEN" in tool("docker-compose", "config", **secrets | {"STREAMPROC_TOKEN": ""}).stderr


def test_promtool_accepts_the_configuration_the_alerts_and_grafanas_queries(tmp_path):
    rules = [{"record": f"q{at}", "expr": query.replace("$__rate_interval", "1m")} for at, query in enumerate(QUERIES)]
    (tmp_path / "queries.yml").write_text(yaml.dump({"groups": [{"name": "grafana", "rules": rules}]}))
    for arguments in (
        ["check", "config", "prometheus/prometheus.yml"],
        ["test", "rules", "prometheus/alerts.test.yml"],
        ["check", "rules", tmp_path / "queries.yml"],
    ):
        run = tool("promtool", *arguments)
        assert run.returncode == 0, run.stdout + run.stderr
