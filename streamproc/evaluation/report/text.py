"""Sections for a terminal, and tables for Markdown. Plots are left out."""

import textwrap
from collections.abc import Iterable

from tabulate import tabulate

from streamproc.evaluation.report.document import Section, Table, cell_text

_WIDTH = 110


def table_text(table: Table, style: str = "simple") -> str:
    """The table in one of tabulate's styles."""
    rows = [[" ".join(cell_text(cell)).strip() for cell in row] for row in table.rows]
    wrapped = _WIDTH // 2 if style == "simple" and rows else None
    return tabulate(rows, table.header, tablefmt=style, disable_numparse=True, maxcolwidths=wrapped)


def as_text(sections: Iterable[Section]) -> str:
    """Every section, one after another."""
    parts = []
    for section in sections:
        parts.append(f"{section.title}\n{'=' * len(section.title)}\n{textwrap.fill(section.text, _WIDTH)}")
        if section.headlines:
            parts.append("\n".join(f"  {figure:>7}  {meaning}" for figure, meaning in section.headlines))
        parts += [f"{textwrap.fill(table.caption, _WIDTH)}\n{table_text(table)}" for table in section.tables]
    return "\n\n".join(parts) + "\n"
