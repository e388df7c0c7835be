"""The sections of a whole evaluation, in order."""

from collections.abc import Iterator

from streamproc.evaluation.evaluate import Evaluation
from streamproc.evaluation.likes.grades import LikeGrades
from streamproc.evaluation.likes.results import LikeStudy
from streamproc.evaluation.report import likes, votes
from streamproc.evaluation.report.document import Section
from streamproc.evaluation.uncertainty import TooLittle
from streamproc.evaluation.votes.advice import Advice
from streamproc.evaluation.votes.grades import VoteGrades
from streamproc.evaluation.votes.study import VoteStudy


def sections(result: Evaluation) -> Iterator[Section]:
    """A section or two for each part that the evaluation has."""
    if not (result.votes or result.likes):
        yield Section("Too little data", "The log holds no votes and no likes. --check shows how it is understood.")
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
                yield from (votes.grades_section(part), votes.reach_section(part))
            case Advice() if part.recommendations:
                yield votes.advice_section(part)
            case LikeGrades():
                yield likes.grades_section(part)
            case VoteStudy():
                yield votes.study_section(part)
            case LikeStudy():
                yield likes.study_section(part)


def summary(result: Evaluation) -> str:
    """The size of the log, and the flags that repeat this evaluation."""
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in result.settings.items())
    return f"{result.events:,} events, with {flags}"
