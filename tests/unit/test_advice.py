"""Advice names the real cause."""

import json
import random

import pytest

from streamproc.engine import Engine
from streamproc.evaluation.votes.advice import Trial, _early_votes
from streamproc.evaluation.votes.grades import Errors
from streamproc.logs.reading import read_logs
from streamproc.logs.summary import summarise
from streamproc.settings import Rules

T, DAY = 1_706_709_900, 86_400


def votes(item, times):
    return [
        {"type": "vote", "user": f"u{at}", "item": item, "value": 1, "ts": T + time} for at, time in enumerate(times)
    ]


def spread(days, count, chance):
    return [chance.uniform(0, days * DAY) for _ in range(count)]


CHANCE, POST = random.Random(1), {"type": "post", "item": "a", "ts": T}
CAUSES = {
    "had been deleted": [POST, {"type": "delete", "item": "a", "ts": T + 1}, *votes("a", range(9 * DAY, 9 * DAY + 20))],
    "several items": [
        vote
        for item in "abc"
        for day in (0, 40, 95)
        for vote in votes(item, [day * DAY + t for t in spread(3, 9, CHANCE)])
    ],
    "Check their times": [each | {"posted": T} for each in votes("a", [*range(-400 * DAY, 9 - 400 * DAY), 1, 2])],
    "no posts": [{"type": "like", "item": "a", "user": user, "ts": T} for user in range(12)],
    "--horizon 224d": [vote for item in range(40) for vote in votes(item, spread(200, 3 + item, CHANCE))],
}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_summary_names_the_cause_and_no_other(tmp_path, cause):
    (tmp_path / "log").write_text("".join(json.dumps(event) + "\n" for event in CAUSES[cause]))
    log, engine = read_logs([tmp_path / "log"]), Engine(Rules())
    for events in log:
        engine.apply(events)
    summary = "\n".join(summarise(engine.counts(), [], Rules(), log.bursts))
    assert [each for each in CAUSES if each in summary] == [cause], summary
    assert "--early-votes" not in summary
    assert ("--horizon" in summary) == ("--horizon" in cause)


def test_a_number_of_early_votes_is_not_called_the_most_accurate_beside_a_better_one():
    def trial(early_votes, reached, misordered):
        errors = Errors(**dict.fromkeys(Errors.__struct_fields__, 0.0) | {"misordered": misordered})
        return Trial(early_votes, reached, 1.0, 100, errors, errors)

    trials = [trial(3, 0.9, 0.4), trial(5, 0.6, 0.3), trial(8, 0.3, 0.25)]
    assert "the most accurate of those tried" in _early_votes(trials[:2], Rules()).reason
    advice = _early_votes(trials, Rules())
    assert (advice.recommended, "of those tried" in advice.reason, "8 did better" in advice.reason) == (
        "5",
        False,
        True,
    )
