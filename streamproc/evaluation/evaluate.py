"""One evaluation: a log in, every grade out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import Struct

from streamproc.evaluation.history import LikeHistory, VoteHistory, count_under, replay_history
from streamproc.evaluation.likes.findings import like_findings
from streamproc.evaluation.likes.grades import LikeGrades, grade_likes, graded_posts
from streamproc.evaluation.likes.results import LikeStudy
from streamproc.evaluation.rivals import Rival, RivalGrades, grade_rival
from streamproc.evaluation.text import TextGrades, grade_text
from streamproc.evaluation.uncertainty import TooLittle
from streamproc.evaluation.votes.advice import Advice, advise
from streamproc.evaluation.votes.findings import vote_findings
from streamproc.evaluation.votes.grades import VoteGrades, grade_votes, graded_items
from streamproc.evaluation.votes.study import VoteStudy, study_votes
from streamproc.events.table import Events
from streamproc.events.text_model import embedder
from streamproc.logs.bursts import Bursts
from streamproc.settings import BOUND_RULES, Rules
from streamproc.settings.values import duration_text


class Evaluation(Struct):
    """Each part is null if the log lacks its signal, or it was not asked for."""

    events: int
    settings: dict[str, str]
    votes: VoteGrades | TooLittle | None = None
    advice: Advice | None = None
    votes_paper: VoteStudy | TooLittle | None = None
    likes: LikeGrades | TooLittle | None = None
    likes_paper: LikeStudy | TooLittle | None = None
    text: dict[str, TextGrades] | None = None  # by signal
    rivals: dict[str, dict[str, RivalGrades | TooLittle]] | None = None  # by name, then by what they are held against


def evaluate(
    log: Sequence[Events],
    rules: Rules,
    *,
    paper: bool = False,
    rivals: Mapping[str, Rival] | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Grade the models on batches of events in time order. `announce` is told of each step as it begins."""
    settings = {name: (duration_text if "horizon" in name else str)(getattr(rules, name)) for name in BOUND_RULES}
    result = Evaluation(sum(len(events.rows) for events in log), settings)
    if rules.text_model:
        announce("Embedding the text")
        log = list(map(embedder(rules.text_model), log))
    announce("Running the engine")
    votes, likes = replay_history(log, rules)
    if votes.counts.votes:
        announce("Grading the vote models")
        result.votes = grade_votes(votes, rules)
        announce("Trying other settings")
        span = int(log[-1].rows["ts"][-1] - log[0].rows["ts"][0])
        bursts = Bursts(result.events)
        for events in log:
            bursts.add(events)
        result.advice = advise(partial(count_under, log), rules, votes, span, bursts)
        if paper:
            announce("Running the early-votes study")
            every = replay_history(log, replace(rules, early_votes=1))[0]
            result.votes_paper = study_votes([item.final for item in every.settled], rules.popular)
            if isinstance(result.votes_paper, VoteStudy):
                result.votes_paper.findings = vote_findings(result.votes_paper)
    if votes.counts.likes:
        announce("Grading the likes models")
        result.likes = grade_likes(likes, rules)
        if paper:
            announce("Running the micro-reviews study")
            result.likes_paper = _likes_paper(likes, rules)
    result.text = grade_text(log, rules, votes, likes)
    if rivals:
        result.rivals = {name: _rival_grades(rival, votes, likes, rules) for name, rival in rivals.items()}
    return result


def _rival_grades(
    rival: Rival, votes: VoteHistory, likes: LikeHistory, rules: Rules
) -> dict[str, RivalGrades | TooLittle]:
    """A ranking may aim at approval, at net votes or at likes, so it is held against each that the log has."""
    grades = {}
    if votes.counts.votes:
        items = graded_items(votes, rules)
        first = [item.predictions[0] for item in items]
        score, truth = np.array([each.score for each in first]), np.array([item.popularity for item in items])
        grades["popularity"] = grade_rival(rival, first, score, truth)
        score, truth = np.array([item.net for item in items]), np.array([item.final.values.sum() for item in items])
        grades["net score"] = grade_rival(rival, first, score, truth)
    if votes.counts.likes:
        posts = graded_posts(likes)
        made = [post.predictions[0] for post in posts]
        score, truth = np.array([each.score for each in made]), np.array([post.outcome.likes for post in posts])
        grades["likes"] = grade_rival(rival, made, score, truth)
    return grades


def _likes_paper(history: LikeHistory, rules: Rules) -> LikeStudy | TooLittle:
    from streamproc.evaluation.likes.study import study_likes  # needs the `evaluate` extra

    study = study_likes(history, rules)
    if isinstance(study, LikeStudy):
        study.findings = like_findings(study)
    return study
