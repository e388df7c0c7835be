"""Feeds, scores and items, over HTTP and through the Python client."""

import time

import msgspec
import pytest

from deploy.local import free_port
from streamproc import Client, UnreachableError, UsageError
from tests.integration.sinks import Sink
from tests.records import TS, ended, like_score, outcome, prediction, ranking, score

TOKEN, WRITE_TOKEN = "a-token-that-may-read", "a-token-that-may-write"


def fed(web, query):
    status, page = web.ask(f"/v1/feed?{query}")
    assert status == 200, page
    return [each["item"] for each in page["items"]], page["next"]


def test_a_feed_pages_through_what_may_be_shown(site, serve, emit):
    emit(
        score("old", 1, 0.9, venue="a&b", category="posts", opened=TS - 3_600_000),
        score("new", 1, 0.5, venue="c", rising=2.0),
        score("secret", 1, 0.7, venue="c", private=True),
        score("hidden", venue="c", unlisted="hidden"),
        ended("over", venue="c"),
        like_score("liked"),
    )
    web = serve("--half-life", "10m")
    assert fed(web, "signal=&venue=&category=&sort=&limit=&cursor=") == (["old", "new"], None)
    assert fed(web, "sort=hot")[0] == fed(web, "sort=rising")[0] == fed(web, "sort=new")[0] == ["new", "old"]
    assert (fed(web, "signal=likes")[0], fed(web, "venue=a%26b&venue=c&category=posts")[0]) == (["liked"], ["old"])
    first, cursor = fed(web, "venue=a%26b&venue=c&venue=c&limit=2")
    assert (first, fed(web, f"venue=a%26b&venue=c&cursor={cursor}")) == (["old", "secret"], (["new"], None))
    assert fed(web, "&".join(f"venue={venue}" for venue in [*range(3000), "c"]))[0] == ["secret", "new"]
    for wrong in (f"sort=new&cursor={cursor}", "cursor=2", "cursor=%C3%A9", "limit=0", "limit=1001", "sort=best"):
        assert web.ask(f"/v1/feed?{wrong}")[0] == 400
    emit(score("old", 2, unlisted="author banned"), score("new", 0, unlisted="hidden"))
    site.wait(lambda: fed(web, "")[0] == ["new"], "the banned author's item to leave")


def test_scores_come_in_the_order_asked_and_an_item_says_why_it_is_unlisted(serve, emit):
    notes = {"1": "3 of the 5 voters", "2": "hidden", "3": "private", "4": "settled", "5": "rank window", "6": "`post`"}
    records = [score("1", up=2), score("2", unlisted="hidden"), score("3", private=True), ended("4"), score("5")]
    emit(*records, score("6", unlisted="undated"), score("7"), ranking("7"), like_score("1"))
    web = serve()
    found = web.ask("/v1/scores", {"items": [4, "unknown", "1", 1]})[1]["items"]
    assert found == msgspec.json.decode(msgspec.json.encode([records[3], records[0], like_score("1")]))
    assert len(web.ask("/v1/scores", {"items": list(range(1000)), "signal": "votes"})[1]["items"]) == 7
    for wrong in ({"items": list(range(1001))}, {"ids": [1]}, {"items": "1"}, {"items": [1.5]}, b"{"):
        assert web.ask("/v1/scores", wrong)[0] == 400
    for item, words in notes.items():
        assert words in web.ask(f"/v1/items/{item}")[1]["notes"]["votes"]
    assert web.ask("/v1/items/7")[1]["notes"] == {}


def test_the_client_makes_the_same_calls(serve, emit):
    records = [score("42", 1, 0.9, venue="7"), score("a+b &c", venue="x+y &z"), ended("..")]
    emit(*records, like_score("42"), prediction(".."), outcome(".."))
    web = serve("--read-token", TOKEN)
    with Client(server=web.url, token=TOKEN) as client:
        page = client.feed(venues=[7, "x+y &z"], limit=1)
        assert page.items + client.feed(venues=[7, "x+y &z"], cursor=page.next).items == records[:2]
        assert (client.feed(venues="x+y &z").items, client.feed(venues=[]).items) == ([records[1]], [])
        assert client.feed(signal="likes").items == [like_score("42")]
        assert client.scores([42, "..", "unknown"]) == {"42": records[0], "..": records[2]}
        item = client.item("..")
        assert (item.scores, item.predictions, item.endings) == ([records[2]], [prediction("..")], [outcome("..")])
        assert client.item("unknown") is None
        with pytest.raises(UsageError, match="limit"):
            client.feed(limit=0)
    with Client(server=web.url) as client, pytest.raises(UsageError, match="token"):
        client.feed()
    with Client(server=f"http://127.0.0.1:{free_port()}") as client, pytest.raises(UnreachableError, match="serve"):
        client.feed()


def test_a_workers_scores_reach_the_feed_and_the_table_from_the_first_event_to_the_last(site, serve, postgres, vote):
    site.start()
    web, now = serve(), time.time()
    posts = [
        {"type": "post", "item": f"post:{n}", "venue": "news", "headline": f"No. {n}", "ts": now} for n in (1, 2, 3)
    ]
    with Sink(site, postgres.url).start() as sink, Client(server=web.url) as client:

        def expect(feed, rows):
            def tallies():
                return {row["number"]: (row["state"], row["unlisted"], row["up"]) for row in sink.rows().values()}

            sink.wait(lambda: [each.headline for each in client.feed(venues="news").items] == feed, f"the feed {feed}")
            sink.wait(lambda: tallies() == rows, f"the rows {rows}")

        web.ask("/v1/events", [*posts, vote("post:2"), vote("post:2", "bob"), vote("post:1", value=-1)])
        expect(["No. 2", "No. 3", "No. 1"], {1: ("open", None, 0), 2: ("open", None, 2), 3: ("open", None, 0)})
        web.ask(
            "/v1/events", [{"type": kind, "item": f"post:{n}", "ts": now} for n, kind in ((1, "delete"), (2, "hide"))]
        )
        expect(["No. 3"], {1: ("withdrawn", "deleted", 0), 2: ("open", "hidden", 2), 3: ("open", None, 0)})
        assert (client.item("post:1").notes, sink.rows()["votes", "post:1"]["headline"]) == (
            {"votes": "It was deleted."},
            None,
        )


def test_a_user_is_given_only_for_the_write_token_and_until_forgotten(deploy, serve, vote):
    site = deploy(horizon="1h")
    site.start()
    web, then = serve("--token", WRITE_TOKEN, "--read-token", TOKEN, of=site), time.time() - 3 * 3600
    site.produce([*(vote(user=f"a/{n}", author="eve", ts=then) for n in range(9)), vote("later")])
    with Client(server=web.url, token=WRITE_TOKEN) as client:
        voter = site.wait(lambda: client.user("a/1"), "the voter's profile")
        assert (voter.user, voter.profile.votes, voter.author) == ("a/1", 1, None)
        assert (client.user("eve").author.voted_items, client.user("nobody")) == (1, None)
        statuses = [web.ask("/v1/users/a%2F1", Authorization=f"Bearer {token}")[0] for token in (WRITE_TOKEN, TOKEN)]
        assert statuses == [200, 403]
        site.produce([{"type": "forget", "user": "a/1", "ts": time.time()}])
        site.wait(lambda: client.user("a/1") is None, "the voter to be forgotten")
