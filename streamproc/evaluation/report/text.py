"""Sections for a terminal, and tables for Markdown. Plots are left out."""

import textwrap
from collections.abc import Iterable

from tabulate import tabulate

from streamproc.evaluation.report.document import Section, Table, cell_text

_WIDTH = 110


def table_text(table: Table, style: str = "simple") -> str:
    """The table in one of tabulate's styles."""
    rows = [[" ".join(cell_text(cell)).strip() for cell in row] for row in table.rows]
    if style == "simple":
        rows = [[textwrap.fill(cell, _WIDTH // 2) for cell in row] for row in rows]
    return tabulate(rows, table.header, tablefmt=style, disable_numparse=True)


def as_text(sections: Iterable[Section]) -> str:
    """Every section, one after another."""
    parts = []
    for section in sections:
        parts.append(f"{section.title}\n{'=' * len(section.title)}\n{textwrap.fill(section.text, _WIDTH)}")
        if section.headlines:
            parts.append("\n".join(f"  {figure:>7}  {meaning}" for figure, meaning in section.headlines))
        parts += [f"{table.caption}\n{table_text(table)}" for table in section.parts if isinstance(table, Table)]
    return "\n\n".join(parts) + "\n"
