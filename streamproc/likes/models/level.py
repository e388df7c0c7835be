"""What holds for the whole site just now: how warm an ordinary post gets, and how many more than forecast are popular.

Waiting for posts to settle would leave both a horizon behind. So posts are pooled in cohorts by their time, and an
open cohort counts for the share of its likes that have had time to come.
"""

import math

from streamproc.jit import Record, compiled
from streamproc.likes.models.arrivals import POPULAR, WARMTH, arrived, longest_lull, note_arrival
from streamproc.likes.models.history import SHORT, add_post, change_likes, fading

COHORTS, COHORTS_PER_HORIZON = 512, 64
FIRST_LEVEL, _LEAST_LEVEL = 0.7, 1e-4
# A cohort loses its say as this much evidence comes after it, but on a busy site no sooner than in so many cohorts.
_LEVEL_MEMORY, _TILT_MEMORY = (50.0, 4.0), (30.0, 24.0)
_LEVEL_DOUBT, _TILT_DOUBT, _HINDSIGHT_DOUBT = 10.0, 10.0, 10.0
_HINDSIGHT_EVIDENCE = 60.0
_LEAST_SHARE = 0.5  # a cohort with less of its likes in is not scaled up further, and counts for less
_LEAST_CENTRE = 50.0


@compiled
def _cohort_number(ts: int, horizon: int) -> int:
    return ts // max(horizon // COHORTS_PER_HORIZON, 1)


@compiled
def _survey(site: Record, curve: int, horizon: int) -> tuple[float, float, float]:
    """Over recent cohorts: the warmth or the popular posts seen, the posts that had time for it, and their chances."""
    evidence, least_cohorts = _LEVEL_MEMORY if curve == WARMTH else _TILT_MEMORY
    # Where likes come in daily lots, a post has more of them just after a lot than is usual at its age.
    now = max(site.last_like + site.lull * 3 // 4, site.history.latest - longest_lull(horizon))
    newest = _cohort_number(site.history.latest, horizon)
    seen, posts, chances, later = 0.0, 0.0, 0.0, 0.0
    for back in range(COHORTS):
        cohort = site.cohorts[(newest - back) % COHORTS]
        if cohort.number == newest - back and cohort.posts:
            weight = math.exp(-min(later / evidence, back / least_cohorts))
            if weight < 0.01:
                break
            share = arrived(site, curve, now - int(cohort.times / cohort.posts), horizon)
            weight *= min(share / _LEAST_SHARE, 1.0) ** 2
            share = max(share, _LEAST_SHARE)
            seen += weight * (cohort.warmth if curve == WARMTH else cohort.popular)
            posts += weight * share * (cohort.posts if curve == WARMTH else cohort.predicted)
            chances += weight * share * cohort.chances
            later += min(cohort.warmth, share * cohort.posts) if curve == WARMTH else share * cohort.chances
    return max(seen, 0.0), posts, chances


@compiled
def refresh(site: Record, horizon: int) -> None:
    """Bring `level` and `tilt` up to date, if enough likes have come to move them, or none for long."""
    site.level = site.level or FIRST_LEVEL
    is_silent = site.history.latest - longest_lull(horizon) > site.last_like and site.history.posts % 16 == 0
    if is_silent or site.gains - site.surveyed > max(site.history.faded_warmth[SHORT], 0.0) // 256:
        site.surveyed = site.gains
        warmth, posts, _ = _survey(site, WARMTH, horizon)
        site.level = max((warmth + _LEVEL_DOUBT * site.level) / (posts + _LEVEL_DOUBT), _LEAST_LEVEL)
        popular, posts, chances = _survey(site, POPULAR, horizon)
        odds = (popular + _TILT_DOUBT) / (max(posts - popular, 0.0) + _TILT_DOUBT)
        site.tilt = math.log(odds * (posts - chances + _TILT_DOUBT) / (chances + _TILT_DOUBT))


@compiled
def note_post(site: Record, case: Record, horizon: int) -> None:
    """Add a post with no likes."""
    site.first_post = min(site.first_post, case.posted) if site.history.posts else case.posted
    if case.inputs[0]:  # it was predicted, with today's features
        faded = site.centre_weight * fading(case.posted - site.history.latest, horizon)[SHORT]
        site.centre_weight = 1 + max(faded, min(site.centre_weight, _LEAST_CENTRE))
        site.usual_chance += (case.p_popular - site.usual_chance) / site.centre_weight
        for place in range(1, len(case.inputs)):
            site.centre[place] += (case.inputs[place] - site.centre[place]) / site.centre_weight
    add_post(site.history, case.posted, case.par, horizon)
    number = _cohort_number(case.posted, horizon)
    cohort = site.cohorts[number % COHORTS]
    if cohort.number < number:
        cohort.number, cohort.posts, cohort.predicted, cohort.popular = number, 0, 0, 0
        cohort.times = cohort.warmth = cohort.chances = 0.0
    if cohort.number == number:
        cohort.posts += 1
        cohort.times += case.posted
        cohort.predicted += case.predicted
        cohort.chances += case.chance


@compiled
def note_likes(site: Record, change: Record, warmth: float, popular_likes: int, horizon: int) -> None:
    """Record that at `change.ts` a post's likes went from `before` to `after`, and its warmth changed by `warmth`."""
    change_likes(site.history, change, warmth, horizon)
    popular = int(change.after >= popular_likes) - int(change.before >= popular_likes)
    number = _cohort_number(change.posted, horizon)
    cohort = site.cohorts[number % COHORTS]
    if cohort.number == number:
        cohort.warmth += warmth
        cohort.popular += popular * change.predicted
    if change.after == change.before + 1:
        note_arrival(site, change.posted, change.ts, warmth, popular, horizon)


@compiled
def hindsight(site: Record, case: Record, warmth: float, horizon: int) -> float:
    """The level as the posts around a settled one turned out. A tide that lifts them all is no feature's doing."""
    number = _cohort_number(case.posted, horizon)
    if site.cohorts[number % COHORTS].number != number:
        return float(case.level)
    total, posts = -warmth, -1.0
    for step in range(COHORTS_PER_HORIZON):
        other = number + (step + 1) // 2 * (1 if step & 1 else -1)
        cohort = site.cohorts[other % COHORTS]
        if cohort.number == other:
            total, posts = total + cohort.warmth, posts + cohort.posts
        if step & 1 == 0 and min(total, posts) >= _HINDSIGHT_EVIDENCE:
            break
    return float((max(total, 0.0) + _HINDSIGHT_DOUBT * case.level) / (max(posts, 0.0) + _HINDSIGHT_DOUBT))
