"""The first paper's baselines: collaborative filters that score an item by the mean vote they expect from all users.

Each learns its users from the training items, and places a test item by its early votes alone.
"""

from collections import defaultdict

import numpy as np
from scipy.sparse import csr_array
from surprise import SVD, SVDpp, Trainset

from streamproc.evaluation.votes.ballots import Ballots
from streamproc.jit import Array

_AUDIENCE = 1000  # users sampled to stand for all
_FACTORS, _EPOCHS, _LEARNING_RATE = 10, 20, 0.01
_ITEM_PENALTY = 2.0
_SVDPP_WORK = 10_000_000  # its epoch takes the sum of each user's votes squared


class UserFilter:
    """UCF: a user votes their own mean, plus the early voters' departures from theirs, weighted by similarity."""

    def __init__(self, training: Ballots, voters: int) -> None:
        votes = np.bincount(training.voter, minlength=voters)
        self._mean = np.bincount(training.voter, training.value, voters) / np.maximum(votes, 1)
        centred = training.value - self._mean[training.voter]
        length = np.sqrt(np.bincount(training.voter, centred**2, voters)).clip(1e-9)
        self._taste = csr_array(
            (centred / length[training.voter], (training.voter, training.item)), (voters, training.item.max() + 1)
        )
        self._audience = np.random.default_rng(0).permutation(np.flatnonzero(votes))[:_AUDIENCE]

    def score(self, early: Ballots) -> Array:
        """The mean expected vote on each item."""
        voters, column = np.unique(early.voter, return_inverse=True)
        similarity = (self._taste[voters] @ self._taste[self._audience].T).toarray()
        departures = csr_array((early.value - self._mean[early.voter], (early.item, column)))
        voted = csr_array((np.ones(len(column)), (early.item, column)))
        shift = (departures @ similarity) / (voted @ abs(similarity)).clip(1e-9)
        return np.asarray((self._mean[self._audience] + shift).mean(axis=1))


class Factorisation:
    """SVD, with no biases, or SVD++, with biases and with what each user chose to vote on."""

    def __init__(self, training: Ballots, voters: int, *, plus: bool) -> None:
        known = _trainset(_thinned(training) if plus else training, voters)
        settings = {"n_factors": _FACTORS, "n_epochs": _EPOCHS, "lr_all": _LEARNING_RATE, "random_state": 0}
        model = (SVDpp(cache_ratings=True, **settings) if plus else SVD(biased=False, **settings)).fit(known)
        trained = np.bincount(training.voter, minlength=voters) > 0
        self._factors = np.asarray(model.pu) * trained[:, None]
        self._offset = np.zeros(voters)
        if plus:
            for voter, votes in known.ur.items():
                if votes:
                    self._factors[voter] += model.yj[[item for item, _ in votes]].sum(axis=0) / np.sqrt(len(votes))
            self._factors = np.column_stack([self._factors, np.ones(voters)])  # the last fits the item's bias
            self._offset = known.global_mean + np.asarray(model.bu)
        self._typical = self._factors[trained].mean(axis=0)

    def score(self, early: Ballots) -> Array:
        """The mean expected vote on each item, up to a constant. Every item has the same number of votes."""
        items = early.item[-1] + 1
        x = self._factors[early.voter].reshape(items, -1, len(self._typical))
        y = (early.value - self._offset[early.voter]).reshape(items, -1, 1)
        factors = np.linalg.solve(x.mT @ x + _ITEM_PENALTY * np.eye(len(self._typical)), x.mT @ y)
        return np.asarray(factors[..., 0] @ self._typical)


def _thinned(training: Ballots) -> Ballots:
    """A sample that keeps about the same number of votes from each of the busiest users, and all from the rest."""
    votes = np.bincount(training.voter)
    most = float(votes.max())
    while (np.minimum(votes, most) ** 2).sum() > _SVDPP_WORK:
        most *= 0.9
    kept = np.random.default_rng(0).random(len(training.voter)) * votes[training.voter] < most
    return Ballots(*(column[kept] for column in training))


def _trainset(training: Ballots, voters: int) -> Trainset:
    by_voter, by_item = defaultdict(list), defaultdict(list)
    for item, voter, value in zip(*(column.tolist() for column in training), strict=True):
        by_voter[voter].append((item, value))
        by_item[item].append((voter, value))
    return Trainset(by_voter, by_item, voters, int(training.item.max()) + 1, len(training.item), (-1, 1), {}, {})
