"""One evaluation: a log in, every grade out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import Struct

from streamproc.evaluation.history import LikeHistory, VoteHistory, replay_history
from streamproc.evaluation.likes.findings import like_findings
from streamproc.evaluation.likes.grades import LikeGrades, grade_likes
from streamproc.evaluation.likes.results import LikeStudy
from streamproc.evaluation.uncertainty import TooLittle
from streamproc.evaluation.votes.advice import Advice, advise
from streamproc.evaluation.votes.findings import vote_findings
from streamproc.evaluation.votes.grades import VoteGrades, grade_votes
from streamproc.evaluation.votes.study import VoteStudy, study_votes
from streamproc.events.table import Events
from streamproc.events.types import LIKE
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


def evaluate(
    log: Sequence[Events], rules: Rules, *, paper: bool = False, announce: Callable[[str], None] = lambda _: None
) -> Evaluation:
    """Grade the models on batches of events in time order. `announce` is told of each step as it begins."""
    settings = {name: (duration_text if "horizon" in name else str)(getattr(rules, name)) for name in BOUND_RULES}
    result = Evaluation(sum(len(events.rows) for events in log), settings)
    announce("Running the engine")
    votes, likes = replay_history(log, rules)
    if votes.counts.votes:
        announce("Grading the vote models")
        result.votes = grade_votes(votes, rules)
        announce("Trying other settings")
        without_likes = [events.take((events.rows["kind"] != LIKE).nonzero()[0]) for events in log]

        def run(other: Rules) -> VoteHistory:
            return votes if other == rules else replay_history(without_likes, other)[0]

        every = run(replace(rules, early_votes=1))
        result.advice = advise(run, rules, every, int(log[-1].rows["ts"][-1] - log[0].rows["ts"][0]))
        if paper:
            announce("Running the early-votes study")
            result.votes_paper = study_votes([item.final for item in every.settled], rules.popular)
            if isinstance(result.votes_paper, VoteStudy):
                result.votes_paper.findings = vote_findings(result.votes_paper)
    if votes.counts.likes:
        announce("Grading the likes models")
        result.likes = grade_likes(likes, rules)
        if paper:
            announce("Running the micro-reviews study")
            result.likes_paper = _likes_paper(likes, rules)
    return result


def _likes_paper(history: LikeHistory, rules: Rules) -> LikeStudy | TooLittle:
    from streamproc.evaluation.likes.study import study_likes  # needs the `evaluate` extra

    study = study_likes(history, rules)
    if isinstance(study, LikeStudy):
        study.findings = like_findings(study)
    return study
