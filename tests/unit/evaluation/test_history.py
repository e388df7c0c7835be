"""What evaluation sees of a log: the votes that the engine counted, and nothing from the future."""

import json

import numpy as np

from streamproc.evaluation.history import replay_history
from streamproc.evaluation.votes.refitted import refitted_scores
from streamproc.events.times import DAY
from streamproc.logs.reading import read_logs
from streamproc.logs.simulate import Simulation, Site
from streamproc.settings import Rules

START = 1_700_000_000


def history_of(lines, folder, rules):
    (folder / "log.jsonl").write_text("".join(lines))
    return replay_history(list(read_logs([folder / "log.jsonl"])), rules)[0]


def test_only_standing_votes_of_items_that_settled_are_kept(tmp_path):
    def vote(user, value, item="a"):
        return {"type": "vote", "item": item, "user": user, "value": value}

    events = [
        {"type": "post", "item": "a", "author": "author"},
        *(vote("author", 1), vote("fickle", 1), vote("spam", 1), vote("fickle", 0), vote("u", -1), vote("v", 1)),
        *(vote("u", 1, "deleted"), vote("v", 1, "deleted"), {"type": "delete", "item": "deleted"}),
        {"type": "ban", "user": "spam"},
    ]
    timed = [{**event, "ts": START + second} for second, event in enumerate(events)]
    timed += [{**vote(user, 1, item), "ts": START + 2 * 86_400} for item in ("a", "open") for user in "xy"]
    history = history_of([json.dumps(event) + "\n" for event in timed], tmp_path, Rules(early_votes=2, horizon=DAY))
    (item,) = history.settled
    assert history.moments[item.first_moment].poll.values.tolist() == [1, 1]
    assert (item.final.values.tolist(), item.popularity, item.wait) == ([-1, 1], 0.01 / 3, 3_000_000)


def test_cutting_a_log_short_changes_no_earlier_score_of_a_refitted_rival(tmp_path):
    with (tmp_path / "whole.jsonl").open("wb") as file:
        Simulation(Site(events=12_000, seed=2, items=400, moderation=0.01)).write(file)
    lines = sorted((tmp_path / "whole.jsonl").read_text().splitlines(True), key=lambda line: json.loads(line)["ts"])
    short, whole = (history_of(part, tmp_path, Rules()) for part in (lines[:7000], lines))
    assert 100 < len(short.moments) < len(whole.moments)
    later = refitted_scores(whole.moments, whole.voters)
    for name, scores in refitted_scores(short.moments, short.voters).items():
        np.testing.assert_array_equal(scores, later[name][: len(scores)])
