"""Real Kafka, Redis and database servers on loopback, without Docker, for tests, benchmarks and `make live`.

Each takes a folder for its data, installs what it lacks, and is a context manager that starts and ends it.
"""

from deploy.local.certificates import Certificates
from deploy.local.connect import Connect
from deploy.local.databases import MySQL, Postgres
from deploy.local.kafka import Kafka
from deploy.local.redis import Cluster, Redis, Sentinel
from deploy.local.server import free_port, wait_until

__all__ = [
    "Certificates",
    "Cluster",
    "Connect",
    "Kafka",
    "MySQL",
    "Postgres",
    "Redis",
    "Sentinel",
    "free_port",
    "wait_until",
]
