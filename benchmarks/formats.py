"""A worker's cost for one log as standard events, as Debezium's JSON and as Avro: `python -m benchmarks.formats`."""

import json
import statistics
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fastavro
import orjson

from benchmarks.rig import Message, rig
from benchmarks.workload import Workload
from deploy.local import Kafka
from deploy.local.stand_ins import schema_registry
from streamproc.events.times import MILLISECOND, iso_text


def record(name: str, /, **types: object) -> dict[str, object]:
    return {"type": "record", "name": name, "fields": [{"name": field, "type": kind} for field, kind in types.items()]}


_TEXT, _NUMBER = ["null", "string"], ["null", "long"]
_TIMES = dict.fromkeys(["ts_ms", "ts_us", "ts_ns"], _NUMBER)
_ORIGIN = {"version": "3.4.1.Final", "connector": "postgresql", "name": "site", "snapshot": "false", "db": "site"}
_ORIGIN |= {"schema": "public", "table": "post_like"}
EVENT = record("Event", type="string", user=_TEXT, item="string", value=_NUMBER, author=_TEXT, venue=_TEXT, ts="long")
CHANGE = record(
    "Envelope",
    before=["null", record("Value", post_id="string", person_id="string", score="int", published="string")],
    after=["null", "Value"],
    source=record(
        "Source", **dict.fromkeys([*_ORIGIN, "sequence"], _TEXT), **_TIMES, txId=_NUMBER, lsn=_NUMBER, xmin=_NUMBER
    ),
    transaction=["null", record("Block", id="string")],
    op="string",
    **_TIMES,
)
SCHEMAS = {1: EVENT, 2: CHANGE}


def changes(events: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The votes as Debezium reports Lemmy's `post_like`: inserted, then updated or deleted."""
    created: dict[tuple[str, str], str] = {}
    for number, event in enumerate(events):
        key, ts, lsn = (event["item"], event["user"]), event["ts"], 10**9 + 200 * number
        op = "c" if key not in created else "u" if event["value"] else "d"
        published = created.setdefault(key, iso_text(ts * MILLISECOND + 1))
        row = {"post_id": event["item"], "person_id": event["user"], "score": event["value"], "published": published}
        if op == "d":
            del created[key]
            row["published"] = "1970-01-01T00:00:00.000000Z"
        times = {"ts_ms": ts, "ts_us": ts * 10**3, "ts_ns": ts * 10**6}
        place = {"sequence": f'["{lsn - 56}","{lsn}"]', "txId": number, "lsn": lsn, "xmin": None}
        rows = {"before": row if op == "d" else None, "after": None if op == "d" else row}
        yield rows | {"source": _ORIGIN | times | place, "transaction": None, "op": op} | times


def avro(number: int) -> Callable[[Any], bytes]:
    schema = fastavro.parse_schema(SCHEMAS[number])

    def encode(value: Any) -> bytes:
        fastavro.schemaless_writer(body := BytesIO(), schema, value)
        return number.to_bytes(5) + body.getvalue()

    return encode


FORMS: dict[str, tuple[Callable[[Any], Iterable[Any]], Callable[[Any], bytes]]] = {
    "Standard events": (iter, orjson.dumps),
    "Standard events in Avro": (iter, avro(1)),
    "Debezium's JSON": (changes, orjson.dumps),
    "Debezium's Avro": (changes, avro(2)),
}


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter)
    parser.add_argument("--events", type=int, default=500_000, help="events timed; a fifth as many come first")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each form")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="a running broker to use in place of a new one")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="streamproc-bench-") as name, ExitStack() as stack:
        folder, warm_up = Path(name), options.events // 5
        kafka = options.kafka or stack.enter_context(Kafka(folder / "kafka", full_jit=True)).address
        answers = {f"/schemas/ids/{number}": {"schema": json.dumps(schema)} for number, schema in SCHEMAS.items()}
        registry = stack.enter_context(schema_registry(answers))
        workload = Workload(folder, options.events, warm_up, options.events // 5)
        votes = [event for _, line in workload.messages() if (event := orjson.loads(line))["type"] == "vote"]
        keys, standard = [vote["item"].encode() for vote in votes], None
        for form, (shape, encode) in FORMS.items():
            messages: list[Message] = list(zip(keys, map(encode, shape(votes)), strict=True))
            costs = []
            for _ in range(options.repeats):
                with rig(kafka, folder, *["--schema-registry", registry] * ("Avro" in form)) as site:
                    site.work_off(messages[:warm_up])
                    costs.append(site.work_off(messages[warm_up:]).workers)
                    if rejected := site.wait(lambda _: True).rejected:
                        raise RuntimeError(f"{rejected:,} messages of {form} were rejected.")
            cost, size = statistics.median(costs), statistics.mean(len(value) for _, value in messages)
            standard = standard or cost
            print(f"| {form} | {size:.0f} bytes | {cost:.2f} us | {cost / standard:.1f} times |", flush=True)


if __name__ == "__main__":
    main()
