"""Plots as SVG."""

import io
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from streamproc.evaluation.report.document import Comparison, Plot
from streamproc.evaluation.uncertainty import Estimate
from streamproc.jit import Array

_COLOURS = ("#0b6bcb", "#d9730d", "#1a936f", "#c2417f", "#7a5cc7", "#8a6d3b", "#3bafda")
_INK, _GREY, _GRID = "#1c2733", "#7b8794", "#e6eaef"


def svg(plot: Plot | Comparison) -> bytes:
    """The plot as a whole SVG file. The same plot gives the same bytes."""
    with rc_context(
        {
            "svg.hashsalt": "streamproc",
            "text.parse_math": False,
            "axes.formatter.use_mathtext": False,
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.edgecolor": _GREY,
            "axes.axisbelow": True,
            "axes.grid": True,
            "grid.color": _GRID,
            "text.color": _INK,
            "legend.frameon": False,
        }
    ):
        figure = Figure((5.2, 3.6), layout="constrained")
        if isinstance(plot, Comparison):
            _compare(figure.add_subplot(), plot)
        else:
            _draw(figure.add_subplot(), plot)
        out = io.BytesIO()
        figure.savefig(out, format="svg", metadata={"Date": None})
    return out.getvalue()


def _compare(axes: Axes, plot: Comparison) -> None:
    for row, (name, estimate) in enumerate(plot.values.items()):
        colour = _COLOURS[0] if name in ("forecast", "net") else _GREY
        axes.plot([estimate.low, estimate.high], [row, row], color=colour, linewidth=2, alpha=0.45)
        axes.plot(estimate.value, row, "o", color=colour, markersize=6)
    axes.set_yticks(range(len(plot.values)), list(plot.values))
    axes.set(xlabel=plot.measure, ylim=(len(plot.values) - 0.4, -0.6))
    axes.grid(visible=False, axis="y")


def _columns(points: Sequence[tuple[float, float | Estimate]]) -> Array:
    """x, y, and the two ends of y's interval."""
    rows = [(x, y.value, y.low, y.high) if isinstance(y, Estimate) else (x, y, y, y) for x, y in points]
    return np.array(rows, float).reshape(-1, 4).T


def _draw(axes: Axes, plot: Plot) -> None:
    for (name, points), colour in zip(plot.series.items(), cycle(_COLOURS)):
        x, y, low, high = _columns(points)
        if plot.style == "bars":
            axes.bar(x, y, 0.9 * (x[1] - x[0]), color=colour, label=name)
        elif plot.style == "dots":
            axes.plot(x, y, "o", color=colour, markersize=3.5, alpha=0.45, markeredgewidth=0, label=name)
        else:
            axes.plot(x, y, "o-", color=colour, markersize=3.5, linewidth=1.6, label=name)
            axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
        if all(isinstance(x, int) for x, _ in points):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    for name, points in plot.dashed.items():
        x, y, low, high = _columns(points)
        axes.plot(x, y, "--", color=_INK, linewidth=1.1, label=name)
        axes.fill_between(x, low, high, color=_INK, alpha=0.08, linewidth=0)
    if plot.logarithmic:
        axes.loglog()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.0f}")
            axis.set_minor_formatter("")
    axes.set(xlabel=plot.x, ylabel=plot.y)
    if len(plot.series) + len(plot.dashed) > 1:
        axes.figure.legend(loc="outside upper center", ncols=6, columnspacing=1, handlelength=1.4, handletextpad=0.4)
