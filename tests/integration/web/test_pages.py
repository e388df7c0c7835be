"""Feeds, scores and items, over HTTP and through the Python client."""

import msgspec
import pytest

from deploy.local import free_port
from streamproc import Client, UnreachableError, UsageError
from tests.records import TS, ended, like_score, outcome, prediction, ranking, score

TOKEN = "a-token-that-may-read"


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
