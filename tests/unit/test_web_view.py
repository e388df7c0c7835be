"""What the server keeps of the output topics: the recent records, the catalog and the track record."""

import itertools
import random
import re

import msgspec
import numpy as np
import pytest

from streamproc.kafka.feed import Message
from streamproc.kafka.parsing import Sieve
from streamproc.settings import Serving
from streamproc.web.catalog import Catalog, ListName
from streamproc.web.recent import Interest, RecentRecords
from streamproc.web.rejections import Rejections
from streamproc.web.results import Scorecard
from tests.records import outcome, prediction, ranking, withdrawal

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
    catalog = Catalog(Serving(max_items=2))
    for record in (prediction("a"), prediction("b"), prediction("a", 1), prediction("c")):
        catalog.note(record, msgspec.json.encode(record))
    assert [name for name in "abc" if catalog.item(name, 5)] == ["a", "c"]


def test_an_item_from_history_has_a_place_but_no_prediction():
    catalog = Catalog(Serving())
    catalog.replace(ranking("old"))
    assert catalog.board(ListName("votes", None, None), 10).items[0].prediction is None
    assert (catalog.item("old", 5).predictions, catalog.item("old", 5).places[0].rank) == ([], 1)
    catalog.replace(ranking())
    assert (catalog.item("old", 5), catalog.lists()) == (None, [])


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


@pytest.mark.parametrize("seed", range(3))
def test_the_track_record_is_of_the_latest_items_by_time_in_any_order_of_arrival(seed):
    numbers, card = list(range(10_000)), Scorecard("votes")
    random.Random(seed).shuffle(numbers)
    for number in numbers:
        card.note(prediction(str(number), score=0), outcome(str(number), number / 10_000, ts=number // 3))
    results = card.results(0.8)
    assert (results.items, results.forecast.error) == (2000, pytest.approx(np.arange(8000, 10_000).mean() / 10_000))
    assert [each.item for each in results.recent[:2]] == ["9999", "9998"]


def test_the_verdicts_margin_is_the_spread_of_the_lead_over_many_sites():
    chance, leads, margins = np.random.default_rng(1), [], []
    for _ in range(200):
        card, finals = Scorecard("votes"), chance.normal(size=150).round(1)
        for number, (final, ours, theirs) in enumerate(
            zip(finals.tolist(), *chance.normal(size=(2, 150)).tolist(), strict=True)
        ):
            card.note(
                prediction(str(number), score=final + ours / 2, count=round(final + theirs)),
                outcome(str(number), final),
            )
        results = card.results(0.8)
        leads.append(100 * (results.rival.misordered - results.forecast.misordered))
        margins.append(float(re.search(r"± (\S+) points", results.verdict)[1]))
    assert np.mean(margins) == pytest.approx(1.96 * np.std(leads), rel=0.15)


STORY = [prediction("a"), prediction("a", 1), outcome("a", 0.5)]


@pytest.mark.parametrize(
    "retold",
    [
        [prediction("a", score=0.7), *STORY[1:]],
        [prediction("a", score=0.7), outcome("a", 0.9)],
        [*STORY[:2], withdrawal("a")],
        [*STORY[:2], withdrawal("a"), *STORY],
    ],
)
def test_a_story_told_again_after_redis_fell_back_replaces_the_first(retold):
    catalog, card = Catalog(Serving()), Scorecard("votes")
    messages = [Message(0, at, msgspec.json.encode(record)) for at, record in enumerate([*STORY, *retold])]
    for message, record in Sieve().sift(messages):
        card.note(catalog.note(record, message.value), record)
    found, last = catalog.item("a", 5), retold[-3:]
    assert found.predictions + found.endings == last
    graded = [(last[0].score, last[-1].popularity)] if last[-1].kind == "outcome" else []
    assert [(each.score, each.final) for each in card.results(0.8).recent] == graded


def test_rejections_are_grouped_by_mistake_and_add_up():
    rejections = Rejections("kafka")
    for number in range(60):
        rejections.note(f"JSON is malformed: trailing comma in object (byte {number})")
        rejections.note(f"rare {number}")
    rows = rejections.reasons(total=500)
    assert (rows[0].reason, rows[0].count) == ("JSON is malformed: trailing comma in object", 60)
    assert (len(rows), sum(row.count for row in rows)) == (11, 500)
