"""Public sites' logs through Kafka and Redis, checked by an independent batch reading of the rules."""

import json
import subprocess
import sys

import pytest

from deploy.local import Cluster
from tests.integration.results import SHARED, closed, real


def assert_no_faults(site, log, days):
    site.send(log)
    live = site.results()
    assert live.status.events == len(log)
    for what, records in (("votes", live.records), ("profiles", live.profiles.values())):
        files = site.write(log), site.write(records, "judged.jsonl")
        command = [sys.executable, SHARED / "judge.py", what, *files, f"--horizon-days={days}"]
        verdict = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        print(verdict)
        assert verdict["faults"] == 0, verdict["first_faults"]


@pytest.mark.parametrize(
    ("source", "days"),
    [("decentraland", 7), ("polis", 14), ("movietweetings", 90), ("cofacts", 30), ("cofacts-asks", 14)],
)
def test_a_real_log_sent_to_a_running_worker_has_no_faults(deploy, source, days):
    log, site = closed(real(source)), deploy(horizon=f"{days}d", in_flight="3s")
    site.start()
    assert_no_faults(site, log, days)


def test_three_workers_on_a_cluster_have_no_faults(deploy, tmp_path):
    log = closed(real("polis"))
    with Cluster(tmp_path / "redis") as cluster:
        site = deploy(redis=cluster.url, horizon="14d", in_flight="3s")
        site.start(count=3)
        site.wait(lambda: site.status().workers == 3, "three workers")
        assert_no_faults(site, log, 14)
