"""The server's current scores and feeds, against plain sorting."""

import asyncio
import random

import msgspec
import pytest

from streamproc.events.times import HOUR
from streamproc.web.feeds import SORTS
from streamproc.web.scores import CurrentScores
from tests.records import TS, ended, like_score, score

VALUES = {
    "score": lambda each: each.score,
    "net": lambda each: each.net,
    "hot": lambda each: each.net * 0.5 ** ((TS - each.opened) / 3_600_000 / 12),
    "rising": lambda each: each.rising,
    "new": lambda each: each.opened,
}


def holding(*batches, ended_capacity=1000):
    scores = CurrentScores(12 * HOUR, ended_capacity)
    for batch in batches:
        scores.take([(record, msgspec.json.encode(record)) for record in batch])
    return scores


def items(values):
    return [msgspec.json.decode(value)["item"] for value in values]


def walk(scores, sort, venues=(), category=None, limit=7):
    slots, after = scores.feeds.page(sort, venues, category, limit, None)
    while after:
        page, after = scores.feeds.page(sort, venues, category, limit, after)
        assert page
        slots += page
    return items(scores.values[slot] for slot in slots)


def any_record(chance, version):
    item, pick = f"é{chance.randrange(150)}", chance.choice
    if chance.random() < 0.2:
        return ended(item, version)
    where = {"venue": pick([None, "a", "b", "c"]), "category": pick([None, "x", "y"]), "private": chance.random() < 0.2}
    figures = {"net": pick([-7.0, -0.3, 0.0, 0.3, 11.0]), "rising": pick([-1.0, 0.0, 2.0])}
    when = {"opened": TS - pick([0, 5, 31]) * 3_600_000, "unlisted": pick([None, None, None, "hidden"])}
    return score(item, version, pick([-0.5, 0.0, 0.5]), **where, **figures, **when)


@pytest.mark.parametrize("seed", range(5))
def test_the_pages_of_every_feed_join_up_to_the_sorted_newest_records(seed):
    chance = random.Random(seed)
    records = [any_record(chance, version) for version in range(900)]
    newest = {record.item: record for record in records}
    arriving = chance.sample(records * 2, 1800) if seed else records
    scores = holding(*(arriving[at : at + 37] for at in range(0, len(arriving), 37)))
    assert {item: scores.record(item) for item in newest} == newest
    shown = [each for each in newest.values() if each.state == "open" and not each.unlisted]
    for sort in SORTS:
        order = sorted(shown, key=lambda each: (-VALUES[sort](each), -each.opened, each.item))
        for venues in ((), ("a",), ("b", "c", "unknown")):
            for category in (None, "x", "unknown"):
                own = [each for each in order if (each.venue in venues if venues else not each.private)]
                expected = [each.item for each in own if category in (None, each.category)]
                assert walk(scores, sort, venues, category) == expected


def test_for_likes_net_is_the_score():
    scores = holding([like_score("few", value=1.0), like_score("many", value=9.0, opened=TS - 48 * 3_600_000)])
    assert (walk(scores, "net"), walk(scores, "hot")) == (["many", "few"], ["few", "many"])


def test_only_ended_items_are_ever_forgotten():
    scores = holding([score("open"), ended("a"), ended("b"), ended("c")], ended_capacity=2)
    assert [item for item in ("open", "a", "b", "c") if item in scores.json] == ["open", "b", "c"]


def test_a_search_finds_an_exact_id_first_and_words_in_any_case_and_order():
    scores = holding([score("142"), score("42"), score("7", headline="Die Straße ist ZU"), ended("420")])
    assert items(asyncio.run(scores.search("42", 10))) == ["42", "142", "420"]
    assert items(asyncio.run(scores.search("zu  strasse", 10))) == ["7"]
    assert items(asyncio.run(scores.search("zu offen", 10))) == []
