"""The features kept by the engine, against the same worked out from the whole log."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

import pytest

from tests.like_logs import RULES, Run, like, post, random_log, timed

HORIZON = RULES.like_horizon // 1000


@dataclass
class Item:
    opened: int
    post: dict = field(default_factory=dict)
    author: tuple | None = None
    likers: set = field(default_factory=set)
    deleted: bool = False


class Site:
    """Keeps every fact, and works features out afresh. A user is a name and how often it has been forgotten."""

    def __init__(self):
        self.items, self.banned, self.lives, self.forgotten = {}, set(), defaultdict(int), defaultdict(int)
        self.follows, self.visits, self.gifts, self.network_likes = {}, [], defaultdict(int), defaultdict(int)

    def who(self, name):
        return name and (name, self.lives[name])

    def posts(self, **wanted):
        def has(item, name):
            return item.author if name == "author" else item.post.get(name)

        return [item for item in self.items.values() if item.post and all(has(item, k) == v for k, v in wanted.items())]

    def activity(self, user):
        return len(self.posts(author=user)), self.gifts[user]

    def note_follow(self, follower, followee):
        self.follows[follower, followee] = (self.activity(follower), self.activity(followee))

    def count(self, item, liker, change):
        (item.likers.add if change > 0 else item.likers.remove)(liker)
        user, category = self.who(liker) if isinstance(liker, str) else None, item.post.get("category")
        for key in (user, (user, category)) if user else ():
            self.gifts[key] = max(self.gifts[key] + change, 0)
        links = [link for link in ((user, item.author), (item.author, user)) if link in self.follows]
        author_is_known = item.author and item.author == self.who(item.author[0])
        for link in links if author_is_known and change > 0 else ():
            self.note_follow(*link)
        for key, wanted in ((item.author, {}), ((item.author, category), {"category": category})):
            likes = sum(len(other.likers) for other in self.posts(author=item.author, **wanted))
            self.network_likes[key] = min(max(self.network_likes[key] + change * bool(links), 0), likes)

    def apply(self, event):
        kind, ts, name = event["type"], event["ts"], event.get("user")
        item = self.items.setdefault(event["item"], Item(ts)) if kind in ("post", "like", "delete") else None
        if item and (item.deleted or ts >= item.opened + HORIZON):
            return None
        if kind == "post":
            return self.publish(item, event)
        if kind == "like" and name not in self.banned and (not name or name != item.post.get("author")):
            liker = name or ("id", event["id"] or ts)
            if change := event["value"] - (liker in item.likers):
                self.count(item, liker, change)
        elif kind == "delete":
            item.deleted = True
        elif kind == "ban":
            (self.banned.add if event["value"] else self.banned.discard)(name)
            for other in self.items.values():
                if event["value"] and name in other.likers and not other.deleted and ts < other.opened + HORIZON:
                    self.count(other, name, -1)
        elif kind == "forget":
            self.lives[name], self.forgotten[name] = self.lives[name] + 1, ts
        elif kind == "checkin":
            self.visits.append((self.who(name), event["venue"]))
        elif kind == "follow" and name != event["followee"]:
            link = (self.who(name), self.who(event["followee"]))
            self.note_follow(*link) if event["value"] else self.follows.pop(link, None)
        return None

    def publish(self, item, event):
        name = event.get("author")
        if name in item.likers:
            self.count(item, name, -1)
        author, item.opened = self.who(name), event["ts"]
        features = self.features(author, event.get("venue"), event.get("category"))
        item.post, item.author = event, author
        return features

    def features(self, author, venue, category):
        network = [held[link[0] == author] for link, held in self.follows.items() if author in link]
        visitors = [user for user, visited in self.visits if visited == venue]
        groups = {"venue": likes_of(self.posts(venue=venue) if venue else [])}
        groups["venue"] |= {"checkins": len(visitors), "visitors": len(set(visitors))}
        groups["venue"]["category"] = likes_of(self.posts(category=category))["likes_mean"]
        for group, key, wanted in (("user", author, {}), ("user/cat", (author, category), {"category": category})):
            groups[group] = values = likes_of(self.posts(author=author, **wanted) if author else [])
            values |= {
                "likes_given": self.gifts[key],
                "followers": sum(followee == author for _, followee in self.follows),
                "followees": sum(follower == author for follower, _ in self.follows),
                "network_likes": self.network_likes[key],
                "network_share": self.network_likes[key] / max(values["likes_total"], 1),
                "network_posts": sum(posts for posts, _ in network),
                "network_likes_given": sum(given for _, given in network),
            }
        return {(group, name): value for group, values in groups.items() for name, value in values.items()}


def likes_of(posts):
    likes = [len(item.likers) for item in posts] or [0]
    return {
        "posts": len(posts),
        "likes_total": sum(likes),
        "likes_mean": statistics.mean(likes),
        "likes_median": statistics.median(likes),
        "likes_deviation": statistics.pstdev(likes),
    }


@pytest.mark.parametrize("seed", range(8))
def test_features_equal_those_worked_out_from_the_whole_log(seed):
    log, site, compared = random_log(seed), Site(), []
    run = Run(log, batch=97)
    for event in log:
        if (expected := site.apply(event)) and event["item"] in run.features:
            got = run.features[event["item"]]
            assert {name: got[name] for name in expected} == pytest.approx(expected, abs=1e-6), event
            assert run.predictions(event["item"])[0].models.median == expected["user", "likes_median"]
            compared.append(expected)
    assert len(compared) > 100
    assert all(any(features[name] for features in compared) for name in compared[0])


@pytest.mark.parametrize("counts", [(15, 16), (0, 1000), (17, 40, 700), (31, 32, 33, 500), (0, 0, 5000)])
def test_the_median_is_exact_for_any_number_of_likes(counts):
    events = [post(item, author="ann") for item in range(len(counts))]
    events += [like(item) for item, count in enumerate(counts) for _ in range(count)]
    log = [event | {"ts": 1_700_000_000_000} for event in timed(*events, post("next", author="ann"))]
    assert Run(log).predictions("next")[0].models.median == statistics.median(counts)


@pytest.mark.parametrize("seed", range(3))
def test_cutting_a_log_short_changes_no_earlier_record(seed):
    log = random_log(seed)
    whole = Run(log).records
    for cut in (200, 777, 1300):
        records = Run(log[:cut]).records
        assert records == whole[: len(records)]
        assert len(records) >= sum(record.ts < log[cut - 1]["ts"] for record in whole) > 0


@pytest.mark.parametrize("seed", range(3))
def test_neither_the_batch_size_nor_the_secret_changes_a_record(seed):
    log = random_log(seed)
    assert Run(log, batch=1, secret=bytes(range(16))).records == Run(log).records
