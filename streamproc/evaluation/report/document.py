"""What a report is made of, apart from how it is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from streamproc.evaluation.uncertainty import Estimate, Finding

Cell = str | int | float | Estimate | None


@dataclass
class Table:
    """Rows under a header. The row whose first cell is `ours` stands out."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    ours: str | None = None


@dataclass
class Plot:
    """Named series of (x, y) points. A `dashed` series is a line to compare with."""

    caption: str
    x: str
    y: str
    series: Mapping[str, Sequence[tuple[float, float | Estimate]]]
    style: Literal["lines", "dots", "bars"] = "lines"
    dashed: Mapping[str, Sequence[tuple[float, float | Estimate]]] = field(default_factory=dict)
    logarithmic: bool = False


@dataclass
class Comparison:
    """A plot of estimates, one under another."""

    caption: str
    measure: str
    values: Mapping[str, Estimate]


@dataclass
class Section:
    """A title, a paragraph, a few headline figures with what each means, then plots and tables."""

    title: str
    text: str
    parts: Sequence[Table | Plot | Comparison] = ()
    headlines: Sequence[tuple[str, str]] = ()


def cell_text(cell: Cell) -> tuple[str, str]:
    """A cell's value, and the margin of its interval if it has one."""
    if isinstance(cell, Estimate):
        margin = cell.high - cell.value
        return cell_text(cell.value)[0], "" if math.isnan(margin) else f"±{margin:.{_decimals(cell.value)}f}"
    if isinstance(cell, str):
        return cell, ""
    if cell is None or math.isnan(cell):
        return "-", ""
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:,.{_decimals(cell)}f}", ""


def _decimals(value: float) -> int:
    return 3 if abs(value) < 5 else 1


def verdict(finding: Finding) -> str:
    """Whether a claim held, in a word."""
    return {True: "yes", False: "no", None: "unclear"}[finding.held]


def findings_table(findings: Sequence[Finding]) -> Table:
    """A paper's claims on this log."""
    rows = [(finding.claim, verdict(finding), finding.evidence) for finding in findings]
    return Table("The paper's findings, on this log", ("claim", "held", "evidence"), rows)
