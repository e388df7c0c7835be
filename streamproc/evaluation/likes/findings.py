"""The second paper's claims, each put to a test on the study's runs."""

from collections.abc import Iterable

from streamproc.evaluation.likes.results import LikeStudy
from streamproc.evaluation.uncertainty import Estimate, Finding

_TOP_FEATURES = 10
_LIKES_RECEIVED = ("likes_total", "likes_mean", "likes_median", "likes_deviation")


def like_findings(study: LikeStudy) -> list[Finding]:
    """Whether each claim held. Two strategies differ when one's mean macro recall is outside the other's interval."""

    def recall(model: str, features: str) -> Estimate:
        return study.at(model, features).macro_recall

    def evidence(one: Estimate, other: Estimate) -> str:
        return f"macro recall {one.value:.3f} against {other.value:.3f}"

    def better(claim: str, one: Estimate, other: Estimate) -> Finding:
        return Finding(claim, one.exceeds(other.value), evidence(one, other))

    def no_better(claim: str, one: Estimate, other: Estimate) -> Finding:
        return Finding(claim, not one.exceeds(other.value), evidence(one, other))

    def best(estimates: Iterable[Estimate]) -> Estimate:
        return max(estimates, key=lambda estimate: estimate.value)

    user, both = recall("ols", "user"), recall("ols", "user+venue")
    machines = (row.macro_recall for row in study.strategies if row.features == "user+venue" and row.model != "ols")
    top = next(feature for feature in study.features if feature.group != "user/cat")
    few = next(removal for removal in study.removals if removal.features <= _TOP_FEATURES)
    return [
        better("ols beats the author's median", user, recall("median", "user")),
        no_better("The best SVR or SVM does no better than ols", best(machines), both),
        better(
            "User features beat venue or content features alone",
            user,
            best(recall("ols", other) for other in ("venue", "content")),
        ),
        better("Venue features add to user features", both, user),
        no_better("Content adds nothing to user and venue features", recall("ols", "all"), both),
        Finding(
            "The most informative feature is the likes the author has had",
            top.group == "user" and top.name in _LIKES_RECEIVED,
            f"{top.group} {top.name}",
        ),
        no_better("All features do no better than the top ten", study.removals[0].macro_recall, few.macro_recall),
    ]
