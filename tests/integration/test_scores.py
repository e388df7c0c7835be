"""The scores topic."""

import time

from tests.integration.results import simulated, vote

LOG = simulated(6000, 3, kind="mixed", moderation=0.01, days=20)
RULES = {"horizon": "2d", "like_horizon": "4d"}


def test_every_item_ends_with_its_true_state_through_a_takeover_and_versions_grow(deploy):
    site = deploy(**RULES)
    first = site.start(count=2)
    site.send(LOG[:3000])
    site.drain()
    first.kill()
    site.send(LOG[3000:])
    site.wait_for_scores(site.replay(LOG))
    records = site.read("scores")
    assert {(score["signal"], score["state"]) for score in records} == {
        (signal, state) for signal in ("votes", "likes") for state in ("open", "settled", "withdrawn")
    }
    assert {(score["signal"], score["item"]): score for score in records} == site.scores(), "Compaction keeps the last"


def test_the_open_items_of_a_loaded_history_get_their_records(deploy):
    site = deploy(**RULES)
    site.run("replay", site.write(LOG), "--redis", site.settings["redis"])
    site.start()
    replayed = site.replay(LOG)
    replayed.endings = {}
    site.wait_for_scores(replayed)


def test_a_score_follows_each_vote_then_silence_and_the_list_shows_the_same(deploy):
    site = deploy(horizon="40s")
    site.start()
    site.produce([{"type": "post", "item": "a", "ts": time.time(), "headline": "Hello"}, vote("x", "b", time.time())])
    first = site.wait(lambda: site.scores().get(("votes", "a")), "a score with no votes")
    assert (first["up"], first["headline"]) == (0, "Hello")
    site.produce([vote(user, "a", time.time()) for user in range(7)])
    voted = site.wait(lambda: (score := site.scores()["votes", "a"])["up"] == 7 and score, "the tally")
    site.wait(lambda: site.scores()["votes", "a"]["expected_votes"] < voted["expected_votes"], "silence to tell")
    ended = site.wait(lambda: (score := site.scores()["votes", "a"])["state"] == "settled" and score, "the end")
    assert (ended["score"], ended["headline"]) == (0.875, None)
    listed = {place["score"] for ranking in site.read("rankings") for place in ranking["items"]}
    assert listed & {score["score"] for score in site.read("scores") if score["up"] == 7}


def test_status_and_metrics_count_the_undated_items_that_are_kept_off_the_lists(site):
    worker, now = site.start(), time.time()
    site.produce([vote(user, item, now, posted=now) for item in range(10) for user in range(5)])
    site.drain()
    site.produce([vote(user, "old", now) for user in range(5)])
    site.wait(lambda: site.status().undated == worker.metrics()["undated_items"] == 1, "the count")
    assert "Send a `post`" in site.run("status").stdout
    site.wait(lambda: site.scores().get(("votes", "old"), {}).get("unlisted") == "undated", "its score to say so")


def test_a_rebuild_ends_what_the_earlier_state_left_open_and_goes_on_from_its_versions(deploy):
    site = deploy(**RULES)
    site.start()
    site.send(LOG[:3000])
    site.wait_for_scores(site.replay(LOG[:3000]))
    site.stop()
    before = site.scores()
    site.run("reset", "--yes")
    site.run("replay", site.write(LOG), "--redis", site.settings["redis"])
    site.start(count=2)
    replayed = site.replay(LOG)
    replayed.endings = {}
    site.wait_for_scores(replayed)
    left_open = [key for key, score in before.items() if score["state"] == "open"]
    after = site.scores()
    assert left_open
    assert all(after[key]["version"] > before[key]["version"] for key in left_open)
