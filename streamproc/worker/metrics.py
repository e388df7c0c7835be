"""A worker's Prometheus metrics."""

from prometheus_client import Histogram

from streamproc.monitoring import Monitor

_COMMIT_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Monitor):
    """What a worker reports of itself. Counters count its own share of the work."""

    def __init__(self) -> None:
        super().__init__("streamproc")
        counter, gauge = self.counter, self.gauge
        self.events = counter("events", "Events read from Kafka and committed, late and rejected ones too")
        self.late = counter("late", "Votes and likes that came after their item had settled")
        self.rejected = counter("rejected", "Bad events")
        self.records = counter("records", "Predictions, outcomes and withdrawals committed")
        self.lag_events = gauge("lag_events", "Messages in this worker's partitions that it has not committed")
        self.lag_seconds = gauge("lag_seconds", "The machine's time less stream time, while there is a backlog")
        self.open_items = gauge("open_items", "Open items in this worker's shards")
        self.undated = gauge(
            "undated_items", "Predicted items in its shards, unlisted for having no time of publication"
        )
        self.voters = gauge("voters", "Voters with a profile, on the whole site")
        self.shards = gauge("shards", "Shards that this worker owns")
        self.commit_seconds = Histogram(
            "streamproc_commit_seconds", "Time of one commit to Redis", buckets=_COMMIT_BUCKETS, registry=self.registry
        )
