"""A log in which only the meaning of a post tells how it will do."""

import numpy as np

from tests.like_logs import HOUR, START


def meaningful_log(posts=600, dimensions=16, texts=None):
    """Every other post, at random, is on a good subject. It says so in its embedding, or else by one of two `texts`."""
    random, log = np.random.default_rng(0), []
    subjects = random.normal(size=(2, dimensions))
    for item in range(posts):
        good, ts = int(random.integers(2)), START + item * 3 * HOUR
        vector = (subjects[good] + random.normal(size=dimensions) / 2).tolist()
        said = {"text": texts[good]} if texts else {"embedding": vector}
        log.append({"type": "post", "item": str(item), "ts": ts, **said})
        for user in range(15):
            value = 1 if random.random() < 0.45 + 0.35 * good else -1
            cast = {"user": f"{item}-{user}", "item": str(item), "ts": ts + 60_000 * (user + 1)}
            log.append({"type": "vote", "value": value, **cast})
            if random.random() < 0.15 + 0.25 * good:
                log.append({"type": "like", **cast})
    return log
