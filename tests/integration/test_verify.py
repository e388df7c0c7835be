"""`streamproc verify` against a worker on standard events."""

import time

NOW = int(time.time()) - 3600


def vote(user, item, value=1, after=0):
    return {"type": "vote", "user": user, "item": item, "value": value, "ts": NOW + after}


EXPORT = [
    *({"type": "post", "item": item, "author": 0, "ts": NOW} for item in "abc"),
    *(vote(user, item, after=user) for item in "ab" for user in range(6)),
    {"type": "like", "item": "c", "user": 1, "ts": NOW + 9},
]


def test_newer_events_are_allowed_for_and_each_other_difference_is_named(site):
    def differences(export, status=1):
        return site.run("verify", site.write(export, "export.jsonl"), status=status).stdout.splitlines()

    assert "has run" in site.refusal("verify", site.write(EXPORT))
    site.start()
    site.produce([*EXPORT, vote(1, "a", 0, after=20), vote(9, "new", after=21)])
    site.wait(lambda: ("votes", "new") in site.scores(), "the scores")
    assert differences(EXPORT, status=0) == []
    assert differences([*EXPORT, vote(7, "a", -1), vote(7, "unsent")]) == [
        "a: +4 -1 in the export, +4 -0 in streamproc",
        "unsent: +1 -0 in the export, not open in streamproc",
    ]
    assert differences([event for event in EXPORT if event != vote(5, "b", after=5)]) == [
        "b: +4 -0 in the export, +5 -0 in streamproc"
    ]
    assert differences([*EXPORT, EXPORT[-1] | {"user": 2}]) == ["c: 2 likes in the export, 1 likes in streamproc"]
