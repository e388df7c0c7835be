"""Turns results into Markdown tables and a plot. Every ratio is between figures of one section, so of one run."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib.figure import Figure

from benchmarks.contestants import CONTESTANTS, OURS

Section = dict[str, Any]
Target = tuple[str, float, str, float]  # what, the ratio measured, "at least" or "at most", the bound
Report = tuple[str, list[Target]]


def markdown(results: dict[str, Section]) -> str:
    """The table of targets, then each section's own."""
    texts, rows = [], []
    for name, (title, describe) in SECTIONS.items():
        if name in results:
            text, targets = describe(results[name])
            texts.append(f"### {title}\n\n{text}\n\nMachine: {results[name]['machine']}.")
            for what, ratio, side, bound in targets:
                met = ratio >= bound if side == "at least" else ratio <= bound
                rows.append([what, f"{ratio:.2f}", f"{side} {bound:g}", "yes" if met else "**no**"])
    return "\n\n".join([_table(["Ratio", "Measured", "Target", "Met"], rows), *texts]) + "\n"


def plot(results: dict[str, Section], path: Path) -> None:
    """Draws throughput and latency side by side, or the one that was measured."""
    panels = {}
    if "throughput" in results:
        runs = results["throughput"]["runs"]
        panels["Events a second on one core (more is better)"] = {n: _rates(runs[n]) for n in runs if n != "floor"}
    if "latency" in results:
        runs = results["latency"]["runs"]
        tails = {name: [run["p99"] for run in own] for name, own in runs.items()}
        panels["Vote to prediction, p99, ms (log scale; less is better)"] = tails
    figure = Figure(figsize=(6 * max(len(panels), 1), 3), layout="constrained")
    for place, (title, values) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        middles = [median(runs) for runs in values.values()]
        ranges = [[abs(end(runs) - median(runs)) for runs in values.values()] for end in (min, max)]
        colours = ["#0b6bcb" if name == OURS else "#a9b1ba" for name in values]
        bars = axes.barh([_title(name) for name in values], middles, xerr=ranges, color=colours, log="log" in title)
        axes.bar_label(bars, [f"{middle:,.0f}" for middle in middles], padding=4)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlim((1, 4 * max(middles)) if "log" in title else (0, 1.2 * max(map(max, values.values()))))
        axes.invert_yaxis()
        axes.xaxis.set_visible(False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=130)


def _throughput(section: Section) -> Report:
    runs, rows = section["runs"], []
    rate = {name: median(_rates(runs[name])) for name in runs}
    worker = {name: median(_costs(runs[name], "worker_cpu")) for name in runs}
    for name, own in runs.items():
        timed = f"{median(run['events'] for run in own):,.0f}"
        checked = ""
        if name != "floor":
            timed += "" if all(run["finished"] for run in own) else " (a prefix)"
            wrong, *seen = (sum(run[field] for run in own) for field in ("wrong", "predictions", "outcomes"))
            checked = f"{wrong:,} of {sum(seen):,}"
        redis = median(_costs(own, "redis_cpu"))
        rows.append([_title(name), _spread(_rates(own), ",.0f"), f"{worker[name]:.2f}", f"{redis:.2f}", timed, checked])
    head = ["", "Events a second", "Worker CPU, µs an event", "Redis CPU, µs", "Events timed", "Tallies that differ"]
    text = (
        f"{section['events']:,} events from {section['voters']:,} voters; the first {section['warm_up']:,} warm up. "
        f"Median (least to most) of {len(runs['floor'])} runs.\n\n{_table(head, rows)}"
    )
    targets: list[Target] = []
    if OURS in runs:
        if peers := [name for name in runs if name not in (OURS, "floor")]:
            fastest = max(peers, key=rate.__getitem__)
            targets.append(
                (f"Throughput to the fastest peer ({_title(fastest)})", rate[OURS] / rate[fastest], "at least", 2)
            )
        for name, bound in (("quix", 3), ("faust", 20)):
            if name in runs:
                targets.append((f"Throughput to {_title(name)}", rate[OURS] / rate[name], "at least", bound))
        targets.append(("Worker CPU to the floor", worker[OURS] / worker["floor"], "at most", 5))
    return text, targets


def _latency(section: Section) -> Report:
    runs = section["runs"]
    rows = [
        [_title(name), *(_spread([run[field] for run in own], ",.1f") for field in ("p50", "p99", "max"))]
        for name, own in runs.items()
    ]
    text = (
        f"{section['rate']:,} events a second for {section['seconds']:g} seconds, which make "
        f"{runs['floor'][0]['predictions']:,} first predictions. Median (least to most) of {len(runs['floor'])} runs."
        f"\n\n{_table(['', 'p50, ms', 'p99, ms', 'Most, ms'], rows)}"
    )
    p99 = {name: median(run["p99"] for run in own) for name, own in runs.items()}
    best = min(runs.keys() - {OURS, "floor"}, key=p99.__getitem__, default=None)
    if OURS not in runs or best is None:
        return text, []
    return text, [(f"p99 latency to the best peer ({_title(best)})", p99[OURS] / p99[best], "at most", 0.5)]


def _replay(section: Section) -> Report:
    rows = [["`streamproc replay`", _spread(section["replay"])], ["Floor: orjson alone", _spread(section["floor"])]]
    text = f"{section['events']:,} events, start-up included.\n\n{_table(['', 'CPU, µs an event'], rows)}"
    return text, [("Replay to parsing alone", _ratio(section, "replay", "floor"), "at most", 6)]


def _scaling(section: Section) -> Report:
    costs, sizes = section["costs"], section["sizes"]
    base = ", ".join(f"{size:,} {name}" for name, size in sizes.items())
    table = _table(["Ten times the", "CPU, µs an event"], [[name, _spread(runs)] for name, runs in costs.items()])
    targets = [(f"Cost with ten times the {name}", _ratio(costs, name, "nothing"), "at most", 1.3) for name in sizes]
    return f"Replay, from a site of {base}.\n\n{table}", targets


def _likes(section: Section) -> Report:
    table = _table(["Event", "CPU, µs"], [[name, _spread(section[name])] for name in ("vote", "like", "post")])
    return f"Replay of sites of {section['events']:,} events. A post has about 200 characters of text.\n\n{table}", [
        ("A like to a vote", _ratio(section, "like", "vote"), "at most", 1.5),
        ("A post with text to a vote", _ratio(section, "post", "vote"), "at most", 50),
    ]


def _start_up(section: Section) -> Report:
    titles = {"python": "`python -c pass`", "help": "`streamproc --help`", "replay": "Replay of ten lines"}
    table = _table(["", "Wall time, ms"], [[title, _spread(section[name], ",.0f")] for name, title in titles.items()])
    bounds = {"help": 10, "replay": 50}
    return table, [(f"{titles[n]} to a bare start", _ratio(section, n, "python"), "at most", bounds[n]) for n in bounds]


SECTIONS: dict[str, tuple[str, Callable[[Section], Report]]] = {
    "throughput": ("Throughput", _throughput),
    "latency": ("Latency", _latency),
    "replay": ("Replay", _replay),
    "scaling": ("Scaling", _scaling),
    "likes": ("Likes", _likes),
    "start-up": ("Start-up", _start_up),
}


def _title(name: str) -> str:
    return "Floor" if name == "floor" else CONTESTANTS[name].title


def _rates(runs: list[Section]) -> list[float]:
    return [run["events"] / run["seconds"] for run in runs]


def _costs(runs: list[Section], field: str) -> list[float]:
    return [run[field] * 1e6 / run["events"] for run in runs]


def _ratio(runs: dict[str, list[float]], above: str, below: str) -> float:
    return median(runs[above]) / median(runs[below])


def _spread(values: list[float], form: str = ".2f") -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
