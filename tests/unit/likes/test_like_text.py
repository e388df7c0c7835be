"""The content features of a post's text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamproc.likes.models.text import CONTENT, describe


def content(text):
    strings = np.frombuffer(bytearray(f"before{text}after".encode()), np.uint8)
    return describe(strings, np.array([len("before")]), np.array([len(strings) - len("after")]))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The cat sat. Did it? Yes!!", {"words": 6, "sentences": 3, "questions": 1, "capitals": 3}),
        ("it's 3.50 for Ann\u2019s", {"sentences": 1, "digits": 3, "lower_start": 1}),
        ("See www.a.org, https://b.org/c@d.e or ann@example.org.", {"urls": 2, "emails": 1}),
        ("@ann: meet @ 5, www is a word", {"urls": 0, "emails": 0}),
        ("Очень вкусно", {"words": 2, "characters": 12, "capitals": 1, "neutral": 1}),
        ("很好吃。😀", {"words": 4, "characters": 5}),
    ],
)
def test_counts(text, expected):
    assert {name: content(text)[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "positive", "negative"),
    [
        ("GREAT food", True, False),
        ("awful food", False, True),
        ("not a great place", False, True),
        ("I don\u2019t hate it", True, False),
        ("No, great", True, False),
        ("a table", False, False),
    ],
)
def test_a_negation_reverses_sentiment_up_to_the_next_mark(text, positive, negative):
    assert (content(text)["positive"] > 0, content(text)["negative"] > 0) == (positive, negative)


def test_readability_follows_the_published_formulas():
    described = content("Curious travellers wander slowly. They eat well.")  # 40 letters, 7 words, 2 sentences
    assert described["readability"] == pytest.approx(4.71 * 40 / 7 + 0.5 * 7 / 2 - 21.43, abs=1e-4)
    assert described["coleman_liau"] == pytest.approx(0.0588 * 4000 / 7 - 0.296 * 200 / 7 - 15.8, abs=1e-4)


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("aw.:/@'? 很😀\0"))
def test_any_text_gives_finite_features(text):
    described = content(text)
    assert described["characters"] == len(text)
    assert all(np.isfinite(described[name]).all() for name in CONTENT.names)
    assert described["positive"] + described["negative"] + described["neutral"] == pytest.approx(
        min(described["words"], 1)
    )
