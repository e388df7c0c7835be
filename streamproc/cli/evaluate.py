"""`streamproc evaluate`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from streamproc.cli.options import add_logs, add_settings, read_sources
from streamproc.cli.terminal import tell
from streamproc.errors import StreamprocError, UsageError
from streamproc.settings import BOUND_RULES, Rules
from streamproc.settings.lookup import read_settings

_NEEDS = {"report": ("jinja2", "matplotlib"), "paper": ("sklearn", "surprise", "textblob")}


def add_arguments(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the tables")
    parser.add_argument("--report", metavar="FILE.html", help="also write one self-contained page, with plots")
    parser.add_argument("--paper", action="store_true", help="also run the two papers' own studies (takes minutes)")
    parser.add_argument(
        "--rival",
        action="append",
        default=[],
        metavar="NAME=F",
        help="also grade your own ranking: a file of item, ts and score",
    )
    add_settings(parser, Rules, only=(*BOUND_RULES, "timezone", "text_model"))


def run(arguments: Namespace) -> int:
    rules, sources = read_settings(arguments, Rules), read_sources(arguments)
    for flag, modules in _NEEDS.items():
        if getattr(arguments, flag) and not all(map(find_spec, modules)):
            raise StreamprocError(
                f"--{flag} needs the `evaluate` extra. In the project's folder, run: pip install '.[evaluate]'"
            )
    if arguments.report == "-" and arguments.json:
        raise UsageError("--json and --report - would both write to standard output. Give the report a file")
    files = {name: path for name, _, path in (rival.partition("=") for rival in arguments.rival) if name and path}
    if len(files) < len(arguments.rival):
        raise UsageError("each --rival needs a name of its own and a file, as in --rival hot=scores.csv")

    import msgspec

    from streamproc.evaluation.evaluate import evaluate
    from streamproc.evaluation.report.sections import sections, summary
    from streamproc.evaluation.report.text import as_text
    from streamproc.evaluation.rivals import read_rival
    from streamproc.logs.output import open_output, require_distinct
    from streamproc.logs.reading import read_logs

    require_distinct([*(source.path for source in sources), *files.values()], [arguments.report])
    rivals = {name: read_rival(path, rules.timezone) for name, path in files.items()}
    with open_output(arguments.report) if arguments.report else nullcontext() as page:
        log = read_logs(sources, rules.timezone, show_progress=True)
        tell(log.report())
        log.require_sound()
        result = evaluate(list(log), rules, paper=arguments.paper, rivals=rivals, announce=lambda step: tell([step]))
        if page:
            from streamproc.evaluation.report.page import as_html

            title = ", ".join(Path(source.name).name for source in sources)
            page.write(as_html(list(sections(result)), title, summary(result)).encode(errors="replace"))
    if arguments.json:
        print(msgspec.json.encode(result).decode())
    elif arguments.report != "-":
        sys.stdout.write(f"{summary(result)}\n\n{as_text(sections(result))}")
    return 0
