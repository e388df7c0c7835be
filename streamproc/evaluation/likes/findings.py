"""The second paper's claims, each put to a test on the study's runs."""

from streamproc.evaluation.likes.results import LikeStudy
from streamproc.evaluation.uncertainty import Estimate, Finding

_TOP_FEATURES = 10


def like_findings(study: LikeStudy) -> list[Finding]:
    """Whether each claim held. One strategy beats another when its mean macro recall is above the other's interval."""

    def recall(model: str, features: str) -> Estimate:
        return study.at(model, features).macro_recall

    def beats(claim: str, one: Estimate, other: Estimate, *, claimed: bool = True) -> Finding:
        return Finding(claim, (one.value > other.high) == claimed, f"{one.value:.3f} against {other.value:.3f}")

    both = recall("ols", "user+venue")
    machines = [row.macro_recall for row in study.strategies if row.features == "user+venue" and row.model != "ols"]
    single = {features: recall("ols", features).value for features in ("user", "venue", "content")}
    best = next(feature for feature in study.features if feature.group != "user/cat")
    few = next(removal for removal in study.removals if removal.features <= _TOP_FEATURES)
    median = recall("median", "user").value
    return [
        Finding(
            "ols beats the author's median",
            recall("ols", "user").low > median,
            f"{recall('ols', 'user').value:.3f} against {median:.3f}",
        ),
        beats("No SVR or SVM beats ols", max(machines, key=lambda each: each.value), both, claimed=False),
        beats("Venue features add to user features", both, recall("ols", "user")),
        beats("Content adds nothing to user and venue features", recall("ols", "all"), both, claimed=False),
        Finding(
            "User features are the best single group",
            max(single.values()) == single["user"],
            ", ".join(f"{features} {value:.3f}" for features, value in single.items()),
        ),
        Finding(
            "The most informative feature is the likes the author has had",
            best.group == "user" and "likes" in best.name and "given" not in best.name,
            f"{best.group}: {best.name}",
        ),
        beats(
            "All features do no better than the top ten",
            study.removals[0].macro_recall,
            few.macro_recall,
            claimed=False,
        ),
    ]
