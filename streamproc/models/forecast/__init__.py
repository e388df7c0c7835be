"""`forecast`: the best estimate of an item's final popularity, with its odds, its range and its reach."""

from streamproc.models.forecast.layout import CASE, FORECAST, GROUP_FIELDS, SITE, VOTER_FIELDS
from streamproc.models.forecast.learning import conclude, notice, teach
from streamproc.models.forecast.prediction import follow, predict
from streamproc.models.forecast.records import credit_item, credit_voter, next_credit

__all__ = [
    "CASE",
    "FORECAST",
    "GROUP_FIELDS",
    "SITE",
    "VOTER_FIELDS",
    "conclude",
    "credit_item",
    "credit_voter",
    "follow",
    "next_credit",
    "notice",
    "predict",
    "teach",
]
