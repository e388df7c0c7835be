"""Output records with only the fields that a test cares about filled in."""

from streamproc.events.records import Ranked, Ranking, Reasons, VoteModels, VoteOutcome, VotePrediction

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


def outcome(item, popularity=0.5):
    return VoteOutcome(id=f"outcome:votes:{item}", item=item, venue=None, ts=TS, up=9, down=3, popularity=popularity)


def ranking(*items, venue=None, category=None):
    ranked = [Ranked(rank, item, 1 / rank) for rank, item in enumerate(items, 1)]
    return Ranking(signal="votes", venue=venue, category=category, ts=TS, items=ranked)
