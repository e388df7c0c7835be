"""Output records with only the fields that a test cares about filled in."""

from streamproc.events.records import (
    LikeReasons,
    LikeScore,
    Ranked,
    Ranking,
    Reasons,
    VoteModels,
    VoteOutcome,
    VotePrediction,
    VoteScore,
    Withdrawal,
)

TS = 1_700_000_000_000


def prediction(item, revision=0, *, venue=None, score=0.5, count=0.5, p_popular=0.25):
    return VotePrediction(
        id=f"prediction:votes:{item}:{revision}",
        item=item,
        venue=venue,
        ts=TS,
        revision=revision,
        up=4 << revision,
        down=1 << revision,
        score=score,
        p_popular=p_popular,
        interval=(score - 0.25, score + 0.25),
        expected_votes=30.0,
        reasons=Reasons(0.0, score, 0.0, 0.0, 0.0),
        models=VoteModels(count, 0.0, 0.0, 0.0, 0.0, 0.0),
    )


def outcome(item, popularity=0.5, ts=TS):
    return VoteOutcome(id=f"outcome:votes:{item}", item=item, venue=None, ts=ts, up=9, down=3, popularity=popularity)


def withdrawal(item):
    return Withdrawal(id=f"withdrawal:votes:{item}", signal="votes", item=item, venue=None, ts=TS, reason="deleted")


def _current(item, version, value):
    where = {"item": item, "venue": None, "category": None, "private": False, "headline": None}
    when = {"opened": TS, "ts": TS, "version": version, "state": "open", "unlisted": None}
    return where | when | {"score": value, "p_popular": 0.25, "interval": (value - 0.25, value + 0.25), "rising": 0.0}


def score(item, version=1, value=0.5, **fields):
    votes = {"up": 4, "down": 1, "expected_votes": 30.0, "net": 30 * value, "reasons": Reasons(0, value, 0, 0, 0)}
    return VoteScore(**_current(item, version, value) | votes | fields)


def like_score(item, version=1, value=3.5, **fields):
    return LikeScore(
        **_current(item, version, value) | {"likes": 2, "reasons": LikeReasons(1, value - 1, 0, 0, 0)} | fields
    )


def ended(item, version=9, state="settled", **fields):
    gone = dict.fromkeys(("p_popular", "interval", "expected_votes", "net", "rising", "reasons"))
    return score(item, version, state=state, **gone | ({} if state == "settled" else {"score": None}) | fields)


def ranking(*items, venue=None, category=None, signal="votes", **fields):
    ranked = [Ranked(rank, item, 1 / rank) for rank, item in enumerate(items, 1)]
    return Ranking(signal=signal, venue=venue, category=category, ts=TS, items=ranked, **fields)
