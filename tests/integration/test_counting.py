"""However events reach Kafka, workers count them as a replay does."""

from tests.integration.results import closed, simulated

LOG = closed(simulated())


def test_a_log_sent_to_a_running_worker_equals_its_replay(site):
    site.start()
    site.send(LOG)
    live = site.results()
    live.assert_same(site.replay(LOG))
    assert (live.status.events, live.status.rejected) == (len(LOG), 0)
    assert len(live.records) == len(live.by_id)
