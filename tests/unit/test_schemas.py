from pathlib import Path

import jsonschema
import msgspec
import pytest

from streamproc.events.records import VoteOutcome
from streamproc.events.schemas import schema_files

FOLDER = Path(__file__).parents[2] / "schemas"


def schema(name):
    return msgspec.json.decode((FOLDER / name).read_bytes())


def test_the_files_are_current():
    on_disk = {path.relative_to(FOLDER).as_posix(): path.read_bytes() for path in FOLDER.rglob("*.json")}
    assert on_disk == schema_files(), "run: python -m streamproc.events.schemas schemas"


@pytest.mark.parametrize("name", ["event.json", "events/vote.json"])
def test_a_validator_takes_a_good_vote_and_refuses_a_bad_one(name):
    vote = {"type": "vote", "user": 1, "item": "a", "value": -1, "ts": 1700000000, "author": None, "extra": []}
    jsonschema.validate(vote, schema(name))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(vote | {"value": 2}, schema(name))


def test_a_record_matches_exactly_one_kind():
    outcome = msgspec.to_builtins(VoteOutcome(id="x", item="a", venue=None, ts=1, up=1, down=0, popularity=None))
    jsonschema.validate(outcome, schema("item-record.json"))
    del outcome["kind"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(outcome, schema("item-record.json"))
