"""What a worker is asked to do, and what it has to do it with."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from streamproc.settings import Rules, Services, Timing
from streamproc.store.connection import Connection
from streamproc.stream.agents import Agents
from streamproc.stream.clock import Surveys
from streamproc.stream.intake import Input
from streamproc.stream.kafka import Kafka
from streamproc.stream.monitor import Monitor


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
    monitor: Monitor
    surveys: Surveys
    wake: asyncio.Event
