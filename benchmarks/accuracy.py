"""Rewrite the tables in docs/accuracy.md from the public logs that the page credits.

    python -m benchmarks.accuracy FOLDER [--paper] [--text-model NAME]

The page marks each table with `<!-- table: NAME -->` and `<!-- end -->`. Its prose is left alone.
"""

import re
from argparse import ArgumentParser
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from streamproc.evaluation.evaluate import Evaluation, evaluate
from streamproc.evaluation.report.document import Cell, Table, cell_text, verdict
from streamproc.evaluation.report.text import table_text
from streamproc.evaluation.uncertainty import Estimate, TooLittle
from streamproc.evaluation.votes.formulas import HOT
from streamproc.logs.reading import read_logs
from streamproc.settings import Rules
from streamproc.settings.values import duration

PAGE = Path(__file__).parent.parent / "docs" / "accuracy.md"
HORIZONS = {"polis": "14d", "decentraland": "7d", "movietweetings": "90d", "cofacts": "30d", "cofacts-asks": "14d"}
PAPER_LOGS = ("polis", "decentraland", "movietweetings")
TALLIES = (0, 1, 2, 3, 5, 10, 20, 40)
LIKE_LOGS = ("se-travel", "se-cardano", "se-beer")

ByLog = Mapping[str, Any]


def _pair(*cells: Cell) -> str:
    return " / ".join(cell_text(cell)[0] for cell in cells)


def _across(results: ByLog, corner: str, rows: Mapping[str, Callable[[Any], Cell]]) -> Table:
    """A column for each log."""
    return Table("", (corner, *results), [(name, *map(cell, results.values())) for name, cell in rows.items()])


def _by_model(results: ByLog, models: Callable[[Any], Mapping[str, Any]], cell: Callable[[Any], Cell]) -> Table:
    names = models(next(iter(results.values())))
    rows = [(f"`{name}`", *(cell(models(result)[name]) for result in results.values())) for name in names]
    return Table("", ("model", *results), rows)


def _vote_tables(grades: ByLog) -> dict[str, Table]:
    def ranking(model: Any) -> str:
        return _pair(model.misordered, model.regret_at_10)

    def matching(each: Any, measure: str) -> str:
        votes = each.votes_to_match[measure]
        return f"{votes:.1f}" if votes else f"over {max(each.count_by_votes)}"

    rows: dict[str, Callable[[Any], Cell]] = {
        "Misordered pairs, times `count`'s": lambda each: each.popularity["forecast"].misordered_ratio,
        "Regret at 10, times `count`'s": lambda each: each.popularity["forecast"].regret_ratio,
        "Votes `count` needs to order pairs as well": lambda each: matching(each, "misordered"),
        "Votes `count` needs for as little regret": lambda each: matching(each, "regret_at_10"),
        "Calibration error": lambda each: each.revisions[0].calibration_error,
        "Coverage of the 80% interval": lambda each: each.revisions[0].interval_coverage,
        "Items graded": lambda each: each.graded,
    }
    headline = _across(grades, "`forecast`, from 5 votes", rows)
    means = [fmean(cell.value for cell in row if isinstance(cell, Estimate)) for row in headline.rows[:2]]
    headline.header = (*headline.header, "mean")
    headline.rows = [(*row, means[place] if place < len(means) else "") for place, row in enumerate(headline.rows)]
    return {
        "votes": headline,
        **_current_tables(grades),
        "popularity": _by_model(grades, lambda each: each.popularity, ranking),
        "net score": _by_model(grades, lambda each: each.net_score, ranking),
    }


def _current_tables(grades: ByLog) -> dict[str, Table]:
    def by_tally(cell: Callable[[Any], Cell]) -> Table:
        found = [{tally.votes: cell(tally) for tally in each.tallies} for each in grades.values()]
        return Table("", ("votes", *grades), [(votes, *(each.get(votes) for each in found)) for votes in TALLIES])

    def ratios(tally: Any) -> str:
        ours, count = tally.forecast, tally.count
        return _pair(ours.misordered / count.misordered, ours.regret_at_10 / count.regret_at_10)

    def against(name: str) -> Callable[[Any], Cell]:
        return lambda each: _pair(each.front_page.rivals[name].expected_net_regret, each.front_page.rivals[name].regret)

    page: dict[str, Callable[[Any], Cell]] = {"Times the counted net's": lambda each: each.front_page.regret_ratio}
    return {
        "tallies": by_tally(ratios),
        "honesty": by_tally(lambda tally: _pair(tally.interval_coverage, tally.calibration_error)),
        "expected votes": by_tally(lambda tally: tally.expected_votes_ratio),
        "front page": _across(
            grades, "Regret of the expected net", page | {f"Beside `{n}`'s": against(n) for n in HOT}
        ),
    }


def _text_table(results: Mapping[str, Evaluation]) -> Table:
    graded = {log: next(iter(result.text.values())).ratios for log, result in results.items() if result.text}
    measures = {"Misordered": "misordered", "Regret at 10": "regret_at_10", "Average precision": "average_precision"}
    rows = [(title, *(ratios.get(name) for ratios in graded.values())) for title, name in measures.items()]
    return Table("", ("With the model, times without", *graded), rows)


def _like_tables(grades: ByLog) -> dict[str, Table]:
    precision = _by_model(grades, lambda each: each.models, lambda model: model.average_precision)
    rows: dict[str, Callable[[Any], Cell]] = {
        "Share popular, which guessing would score": lambda each: each.popular_share,
        "`forecast`: calibration error": lambda each: each.revisions[0].calibration_error,
        "`forecast`: macro recall of `level`": lambda each: each.models["forecast"].macro_recall,
        "Posts graded": lambda each: each.graded,
    }
    return {"likes": Table("", ("Average precision", *grades), [*precision.rows, *_across(grades, "", rows).rows])}


def _findings(studies: ByLog) -> Table:
    columns = [study.findings for study in studies.values()]
    rows = [(row[0].claim, *(f"**{verdict(f)}**: {f.evidence}" for f in row)) for row in zip(*columns, strict=True)]
    return Table("", ("claim", *studies), rows)


def _part(results: Mapping[str, Evaluation], logs: Sequence[str], part: str) -> ByLog:
    parts = {log: getattr(results[log], part) for log in logs}
    for log, each in parts.items():
        if each is None or isinstance(each, TooLittle):
            raise SystemExit(f"{log} gives no {part}: {each}")
    return parts


def rewrite(page: str, tables: Mapping[str, Table]) -> str:
    """The page, with these tables in their marked places."""
    for name, table in tables.items():
        opening = f"<!-- table: {name} -->\n"
        before, after = re.split(f"{re.escape(opening)}.*?(?=<!-- end -->)", page, flags=re.DOTALL)
        page = f"{before}{opening}\n{table_text(table, 'github')}\n\n{after}"
    return page


def main() -> None:
    parser = ArgumentParser(description="Rewrite the tables in docs/accuracy.md.")
    parser.add_argument("folder", type=Path, help="holds polis.jsonl.gz and the other logs")
    parser.add_argument("--paper", action="store_true", help="also rewrite the papers' findings (takes longer)")
    parser.add_argument("--text-model", help="also rewrite the table of what this model adds (takes longer)")
    arguments = parser.parse_args()
    paths = {log: arguments.folder / f"{log}.jsonl.gz" for log in (*HORIZONS, *LIKE_LOGS)}
    if missing := [str(path) for path in paths.values() if not path.exists()]:
        parser.error(f"missing {', '.join(missing)}")
    results, with_text = {}, {}
    for log, path in paths.items():
        print(log, flush=True)
        rules = Rules(horizon=duration(HORIZONS.get(log, "7d")))
        results[log] = evaluate(
            list(read_logs([path])), rules, paper=arguments.paper and log in (*PAPER_LOGS, *LIKE_LOGS)
        )
        if arguments.text_model:
            with_text[log] = evaluate(list(read_logs([path])), replace(rules, text_model=arguments.text_model))
    tables = _vote_tables(_part(results, list(HORIZONS), "votes")) | _like_tables(_part(results, LIKE_LOGS, "likes"))
    if with_text:
        tables["text"] = _text_table(with_text)
    if arguments.paper:
        tables["early-votes findings"] = _findings(_part(results, PAPER_LOGS, "votes_paper"))
        tables["micro-reviews findings"] = _findings(_part(results, LIKE_LOGS, "likes_paper"))
    PAGE.write_text(rewrite(PAGE.read_text(encoding="utf-8"), tables), encoding="utf-8")


if __name__ == "__main__":
    main()
