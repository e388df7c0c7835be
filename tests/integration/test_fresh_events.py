"""Events dated now, as a live site sends them."""

import time

from tests.integration.results import by_item, vote

SITE, NEWS = ("votes", None, None), ("votes", "news", None)


def now():
    return int(time.time() * 1000)


def cast(site, item, values, **more):
    site.produce([vote(f"u{user}", item, now(), value, **more) for user, value in enumerate(values)], key=by_item)


def test_fresh_events_are_predicted_and_listed_without_waiting_for_stragglers(deploy):
    site = deploy(in_flight="1h")
    site.start(count=2)
    cast(site, "liked", [1] * 5, venue="news")
    cast(site, "disliked", [-1] * 5)
    cast(site, "unnoticed", [1] * 4)
    site.wait(lambda: site.lists() == {SITE: ["liked", "disliked"], NEWS: ["liked"]}, "both lists")
    site.drain()
    assert {(r["item"], r["up"], r["down"]) for r in site.read("predictions")} == {("liked", 5, 0), ("disliked", 0, 5)}

    site.produce([{"type": "hide", "item": "liked", "ts": now()}], "activity")
    site.wait(lambda: site.lists() == {SITE: ["disliked"], NEWS: []}, "the hidden item to leave")
    site.produce([{"type": "hide", "item": "liked", "ts": now(), "value": 0}], "activity")
    site.produce([{"type": "delete", "item": "disliked", "ts": now()}], "activity")
    site.wait(lambda: site.lists() == {SITE: ["liked"], NEWS: ["liked"]}, "one to return and one to go")
    site.produce([{"type": "ban", "user": "u0", "ts": now()}], "activity")
    site.wait(lambda: site.lists() == {SITE: [], NEWS: []}, "the item with four voters to leave")
    site.drain()
    assert [r["item"] for r in site.read("predictions") if r["kind"] == "withdrawal"] == ["disliked"]


def test_a_quiet_stream_settles_and_empties_its_lists_and_a_later_vote_is_late(deploy):
    site = deploy(horizon="5s")
    site.start()
    cast(site, "item", [1] * 7 + [-1], venue="news")
    site.wait(lambda: site.lists() == {SITE: [], NEWS: []}, "the lists to be emptied")
    cast(site, "item", [-1] * 3)
    live = site.results()
    assert [(r["kind"], r["up"], r["down"]) for r in live.records] == [("prediction", 5, 0), ("outcome", 7, 1)]
    assert (len(live.profiles), live.status.late, live.status.open_items) == (8, 3, 0)
