"""Events that a state needs next, and that Kafka no longer has."""

from collections.abc import Mapping
from typing import TypeAlias

from aiokafka import TopicPartition

from streamproc.store.layout import partition_field

Offsets: TypeAlias = Mapping[TopicPartition, int]

RECOVERY = (
    "Restore a newer backup of Redis; or `streamproc reset`, load the history with `streamproc replay --redis`, and "
    "run again; or, to go on without those events, run once with --skip-gaps"
)


def gaps(offsets: Offsets, starts: Offsets, ends: Offsets) -> list[TopicPartition]:
    """The partitions whose next offset is outside what Kafka holds."""
    return [partition for partition, offset in offsets.items() if not starts[partition] <= offset <= ends[partition]]


def describe_gap(partition: TopicPartition, offset: int, start: int) -> str:
    """Why a worker refuses to run, and how to recover."""
    name = partition_field(*partition)
    if offset < start:
        cause = f"Kafka has expired offsets {offset} to {start - 1} of {name}, which were not read"
    else:
        cause = f"{name} lacks what was read at offset {offset - 1}, so it was truncated or made anew"
    return f"{cause}. {RECOVERY}"
