"""What the server keeps of the output topics: the recent records, the catalog and the track record."""

import itertools
import random
import re

import msgspec
import pytest

from streamproc.kafka.feed import Message, Sieve
from streamproc.web.catalog import Catalog, ListName
from streamproc.web.recent import Interest, RecentRecords
from streamproc.web.results import Scorecard
from tests.records import outcome, prediction, ranking

EVERYTHING = Interest(frozenset({"prediction", "outcome"}))


def recent_of(places, kept=1000):
    recent = RecentRecords(kept)
    for partition, offset in places:
        record = prediction(f"{partition}/{offset}")
        recent.append(Message(partition, offset, msgspec.json.encode(record)), record)
    return recent


def drain(recent, cursor):
    """Each event's id, and its item or else its kind."""
    text = b""
    while recent.behind(cursor):
        chunk, cursor = recent.read(cursor, EVERYTHING)
        text += chunk
    events = re.findall(r"id: (.*)\nevent: (.*)\ndata: (.*)\n\n", text.decode())
    return [(place, msgspec.json.decode(data).get("item", kind)) for place, kind, data in events]


def interleaved(seed):
    partitions = [0, 1, 2] * 100
    random.Random(seed).shuffle(partitions)
    offsets = [itertools.count(step=2) for _ in range(3)]
    return [(partition, next(offsets[partition])) for partition in partitions]


@pytest.mark.parametrize("cut", [1, 2, 127, 128, 299, 300])
def test_a_reader_resumes_exactly_on_a_server_that_read_the_partitions_in_another_order(cut):
    first, second = recent_of(interleaved(1)), recent_of(interleaved(2))
    before = drain(first, first.cursor("0"))[:cut]
    after = drain(second, second.cursor(before[-1][0]))
    assert sorted(item for _, item in before + after) == sorted(f"{part}/{offset}" for part, offset in interleaved(1))


def test_a_reader_is_told_of_a_gap_only_if_it_missed_something():
    recent = recent_of([(0, offset) for offset in range(8)], kept=4)
    assert [item for _, item in drain(recent, recent.cursor("3"))] == ["gap", "0/4", "0/5", "0/6", "0/7"]
    assert [item for _, item in drain(recent, recent.cursor("4"))] == ["0/4", "0/5", "0/6", "0/7"]


def test_repeats_and_foreign_messages_are_dropped():
    values = [msgspec.json.encode(record) for record in (prediction("a"), prediction("a"), prediction("a", 1))]
    messages = [Message(0, at, value) for at, value in enumerate([b"{", b'{"kind":"prediction"}', *values])]
    assert [message.offset for message, _ in Sieve().sift(messages)] == [2, 4]


def test_a_full_catalog_forgets_the_item_that_has_been_quiet_longest():
    catalog = Catalog(2)
    for record in (prediction("a"), prediction("b"), prediction("a", 1), prediction("c")):
        catalog.note(record, msgspec.json.encode(record))
    assert [name for name in "abc" if catalog.item(name)] == ["a", "c"]


def test_an_item_from_history_has_a_place_but_no_prediction():
    catalog = Catalog(2)
    catalog.replace(ranking("old"))
    assert catalog.board(ListName("votes", None, None), 10).items[0].prediction is None
    assert (catalog.item("old").predictions, catalog.item("old").places[0].rank) == ([], 1)
    catalog.replace(ranking())
    assert (catalog.item("old"), catalog.lists()) == (None, [])


def test_the_track_record_grades_first_predictions_of_items_with_a_popularity():
    card = Scorecard("votes")
    for item, score, chance, final in [("a", 0.8, 0.62, 0.9), ("b", 0.2, 0.68, 0.6), ("c", 0.3, 0.05, 0.2)]:
        card.note(prediction(item, score=score, p_popular=chance), outcome(item, final))
    card.note(prediction("too few votes"), outcome("too few votes", None))
    card.note(prediction("first prediction unknown", 1), outcome("first prediction unknown"))
    results = card.results(0.8)
    assert results.items == 3
    assert (results.forecast.misordered, results.forecast.error) == pytest.approx((1 / 3, 0.2))
    assert (results.rival.misordered, results.coverage) == pytest.approx((0.5, 2 / 3))
    assert [(each.items, each.observed) for each in results.calibration] == [(1, 0), (2, 0.5)]
