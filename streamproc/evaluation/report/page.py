"""Sections as one HTML file that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from streamproc.evaluation.report.document import Section, cell_text
from streamproc.evaluation.report.plots import svg


def as_html(sections: Sequence[Section], title: str, summary: str) -> str:
    """The page. Every string in it is escaped."""
    templates = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"cell_text": cell_text, "svg_base64": lambda plot: b64encode(svg(plot)).decode()}
    return templates.get_template("page.html").render(sections=sections, title=title, summary=summary)
