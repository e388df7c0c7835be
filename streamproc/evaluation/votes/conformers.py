"""The first paper's own models, trained in one go on a set of finished items."""

import numpy as np

from streamproc.evaluation.votes.ballots import Ballots
from streamproc.jit import Array, kernel
from streamproc.votes.models.posterior import posterior
from streamproc.votes.models.profile import PROFILE_FIELDS, add_evidence, conformer_weight, maverick_weight, solve_lean


class Conformers:
    """Each voter's CM lean, 2 pi_c - 1, and NCM weight, w_c - w_m."""

    def __init__(self, training: Ballots, popularity: Array, voters: int) -> None:
        profiles = np.zeros(voters, np.dtype(PROFILE_FIELDS, align=True))
        self._lean, self._weight = np.zeros(voters), np.zeros(voters)
        _learn(profiles, training.voter, training.value * popularity[training.item], self._lean, self._weight)
        self._mean_lean = self._lean[profiles["evidence"] > 0].mean()

    def scores(self, early: Ballots, popular: float) -> dict[str, Array]:
        """Each model's score of each item. Every item has the same number of votes."""
        items = early.item[-1] + 1
        leans, weights = ((trust[early.voter] * early.value).reshape(items, -1) for trust in (self._lean, self._weight))
        by_lean, by_weight = np.zeros((2, items, 2))
        _posteriors(leans, popular, by_lean)
        _posteriors(weights, popular, by_weight)
        return {
            "qcm": by_lean[:, 0],
            "acm": self._mean_lean * by_lean[:, 1],
            "ncm": weights.sum(axis=1),
            "ccmv1": leans.sum(axis=1),
            "ccmv2": by_weight[:, 0],
        }


@kernel
def _learn(profiles: Array, voters: Array, evidence: Array, lean: Array, weight: Array) -> None:
    for vote in range(len(voters)):
        add_evidence(profiles[voters[vote]], evidence[vote])
    for voter in range(len(profiles)):
        lean[voter] = solve_lean(profiles[voter])
        weight[voter] = conformer_weight(profiles[voter]) - maverick_weight(profiles[voter])


@kernel
def _posteriors(pulls: Array, popular: float, chance_and_mean: Array) -> None:
    for item in range(len(pulls)):
        chance_and_mean[item, 0], chance_and_mean[item, 1] = posterior(pulls[item], popular)
