"""What a worker is asked to do, and what it has to do it with."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from streamproc.kafka.connection import Kafka
from streamproc.settings import Rules, Services, Timing
from streamproc.store.connection import Connection
from streamproc.worker.agents import Agents
from streamproc.worker.clock import Surveys
from streamproc.worker.decoding import Input
from streamproc.worker.metrics import Metrics


@dataclass(frozen=True)
class Job:
    """A worker's settings. `inputs` is by topic."""

    services: Services
    rules: Rules
    timing: Timing
    inputs: Mapping[str, Input]
    skip_gaps: bool = False
    listen: tuple[str, int] | None = None


@dataclass(frozen=True)
class Session:
    """What a worker has for as long as its connections last. `wake` is set whenever there may be work."""

    job: Job
    kafka: Kafka
    connection: Connection
    agents: Agents
    metrics: Metrics
    surveys: Surveys
    wake: asyncio.Event
