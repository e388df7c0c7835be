"""The names of simulated venues and categories, and the text of posts."""

import numpy as np

from streamproc.logs.simulate.community import Floats

PLACES = "harbour market garden station museum library bakery theatre arcade bridge campus pier".split()  # noqa: SIM905
CATEGORIES = ("food", "travel", "arts", "outdoors", "nightlife")

PRAISE = ("wonderful", "friendly", "excellent", "really good", "never boring", "lovely")
BLAME = ("awful", "slow", "disappointing", "not good", "dirty", "overpriced")
SUBJECTS = ("coffee", "view", "service", "music", "café upstairs", "evening menu", "terrace", "guided tour")
ENDINGS = (
    ".",
    "!",
    " on weekdays.",
    " if you come early.",
    ", so tell your friends.",
    ", see https://example.com/tips.",
)
PRAISING, BLAMING = (
    [f"The {subject} is {opinion}{ending}" for subject in SUBJECTS for opinion in opinions for ending in ENDINGS]
    for opinions in (PRAISE, BLAME)
)
CHINESE_PRAISING, CHINESE_BLAMING = (
    [f"这里的{subject}{opinion}。" for subject in ("咖啡", "风景", "服务", "音乐") for opinion in opinions]
    for opinions in (("非常好", "令人难忘", "值得推荐"), ("很糟糕", "让人失望", "太贵了"))
)


def venue_name(venue: int) -> str:
    lap, place = divmod(venue, len(PLACES))
    return f"{PLACES[place]}-{lap}" if lap else PLACES[place]


def category_name(venue: int) -> str:
    return CATEGORIES[venue % len(CATEGORIES)]


def texts(style: Floats, random: np.random.Generator, chinese: bool) -> list[str]:
    """One text an item, of 4.6 sentences on average. A higher style makes it longer and kinder."""
    lengths = 1 + random.poisson(3.6 * np.exp(0.4 * style))
    kind = random.standard_normal(lengths.sum()) < np.repeat(style, lengths) + 0.5
    praising, blaming = (CHINESE_PRAISING, CHINESE_BLAMING) if chinese else (PRAISING, BLAMING)
    choices = random.integers(len(praising), size=len(kind))
    sentences = [(praising if k else blaming)[c] for k, c in zip(kind.tolist(), choices.tolist(), strict=True)]
    ends = np.cumsum(lengths).tolist()
    return [" ".join(sentences[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
