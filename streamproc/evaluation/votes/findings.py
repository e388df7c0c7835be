"""The first paper's claims, each put to a test on the study's folds."""

import numpy as np

from streamproc.evaluation.uncertainty import Finding, mean_of
from streamproc.evaluation.votes.study import BASELINES, DEPTHS, EARLY, VoteStudy
from streamproc.jit import Array

_SHORT_LISTS = [k for k in DEPTHS if k <= 10]


def vote_findings(study: VoteStudy) -> list[Finding]:
    """Whether each claim held. Models are compared by NDCG over lists of up to ten, fold by fold, at 95%."""

    def by_fold(model: str, n: int = EARLY) -> Array:
        return np.asarray(np.mean([study.at(model, n=n, k=k).ndcg_by_fold for k in _SHORT_LISTS], axis=0))

    def ndcg(model: str, n: int = EARLY) -> float:
        return float(by_fold(model, n).mean())

    def beats(claim: str, model: str, rivals: tuple[str, ...], n: int = EARLY) -> Finding:
        best = max(rivals, key=lambda rival: ndcg(rival, n))
        lead = mean_of(by_fold(model, n) - by_fold(best, n))
        return Finding(claim, lead.exceeds(0), f"NDCG {ndcg(model, n):.3f}, {best} {ndcg(best, n):.3f}")

    shares, correlations = study.top_fifth_share, study.voter_correlations
    by_profile = mean_of((by_fold("qcm") + by_fold("ccmv1") - by_fold("ncm") - by_fold("ccmv2")) / 2)
    halves, fifths = (study.at("qcm", folds=folds).ndcg for folds in (2, 5))
    return [
        Finding(
            "Early popularity predicts final popularity (r of 0.3 or more)",
            study.early_correlation >= 0.3,
            f"r = {study.early_correlation:.2f}",
        ),
        Finding(
            "Most voters lean to conforming",
            correlations["positive"] > 0.5 if correlations else None,
            f"{correlations['positive']:.0%}, median r = {correlations['median']:.2f}"
            if correlations
            else "no voter voted both ways",
        ),
        Finding(
            "A fifth of items, and of voters, hold about 80% of votes (70% or more)",
            min(shares.values()) >= 0.7,
            f"{shares['items']:.0%} and {shares['voters']:.0%}",
        ),
        Finding(
            "acm and qcm rank alike (within 0.01)",
            abs(ndcg("acm") - ndcg("qcm")) <= 0.01,
            f"NDCG {ndcg('acm'):.3f} and {ndcg('qcm'):.3f}",
        ),
        beats("qcm beats UCF, SVD and SVD++", "qcm", BASELINES),
        beats("ncm beats UCF, SVD and SVD++", "ncm", BASELINES),
        beats("qcm beats ncm", "qcm", ("ncm",)),
        beats("qcm beats those baselines from a single vote", "qcm", BASELINES, n=1),
        Finding(
            "qcm gains from more training data (N = 5 against 2)",
            fifths.exceeds(halves.value),
            f"NDCG@5 {fifths.value:.3f} and {halves.value:.3f}",
        ),
        Finding(
            "CM's profiles beat NCM's, under either ranking function",
            by_profile.exceeds(0),
            f"NDCG {by_profile.value:+.3f}",
        ),
        beats("qcm beats counting the votes (which the paper takes for granted)", "qcm", ("count",)),
    ]
