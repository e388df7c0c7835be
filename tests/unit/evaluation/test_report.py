"""How cells are shown."""

import math

from streamproc.evaluation.report.document import Table
from streamproc.evaluation.report.text import table_text
from streamproc.evaluation.uncertainty import Estimate


def test_a_table_shows_counts_margins_and_missing_values():
    rows = [(1195, Estimate(0.25, 0.2, 0.3), Estimate(57.14, 40, 74.28), None, math.nan)]
    shown = table_text(Table("", list("abcde"), rows)).splitlines()[-1]
    assert shown.split() == ["1,195", "0.250", "±0.050", "57.1", "±17.1", "-", "-"]
