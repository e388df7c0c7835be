"""The sections of a whole evaluation, in order."""

import math
from collections.abc import Iterator

from streamproc.evaluation.evaluate import Evaluation
from streamproc.evaluation.likes.grades import LikeGrades
from streamproc.evaluation.likes.results import LikeStudy
from streamproc.evaluation.report import likes, standing, votes
from streamproc.evaluation.report.document import Section
from streamproc.evaluation.uncertainty import TooLittle
from streamproc.evaluation.votes.advice import Advice
from streamproc.evaluation.votes.grades import VoteGrades
from streamproc.evaluation.votes.study import VoteStudy
from streamproc.verdicts import verdict


def sections(result: Evaluation) -> Iterator[Section]:
    """The verdict, and then a section or two for each part that the evaluation has."""
    if not (result.votes or result.likes):
        yield Section("Too little data", "The log holds no votes and no likes. --check shows how it is understood.")
    if verdicts := list(_verdicts(result)):
        yield Section("Verdict", " ".join(verdicts))
    if result.text:
        yield standing.text_section(result.text)
    if result.rivals:
        yield standing.rivals_section(result.rivals)
    parts = {
        "Votes": result.votes,
        "Settings": result.advice,
        "Likes": result.likes,
        "The early-votes study": result.votes_paper,
        "The micro-reviews study": result.likes_paper,
    }
    for title, part in parts.items():
        match part:
            case TooLittle():
                yield Section(title, f"Too little data. {part.reason}")
            case VoteGrades():
                yield from (
                    votes.grades_section(part),
                    standing.tallies_section(part.tallies),
                    votes.reach_section(part),
                )
                if part.front_page:
                    yield standing.front_page_section(part.front_page)
            case Advice() if part.recommendations:
                yield votes.advice_section(part)
            case LikeGrades():
                yield likes.grades_section(part)
            case VoteStudy():
                yield votes.study_section(part)
            case LikeStudy():
                yield likes.study_section(part)


def _verdicts(result: Evaluation) -> Iterator[str]:
    if isinstance(voted := result.votes, VoteGrades):
        ratio = voted.popularity["forecast"].misordered_ratio
        ours, count = (voted.popularity[name].misordered.value for name in ("forecast", "count"))
        yield verdict("votes", voted.graded, ours, count, (ratio.high - ratio.value) * count)
    if isinstance(liked := result.likes, LikeGrades):
        both = [liked.models[name].misordered for name in ("forecast", "median")]
        # The two errors rise and fall together, so taking them as independent errs towards a wider margin.
        margin = math.hypot(*(each.high - each.value for each in both))
        yield verdict("likes", liked.graded, both[0].value, both[1].value, margin)


def summary(result: Evaluation) -> str:
    """The size of the log, and the flags that repeat this evaluation."""
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in result.settings.items())
    return f"{result.events:,} events, with {flags}"
