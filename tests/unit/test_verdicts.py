"""The one sentence with which Track record and the report open."""

import json
import math
import re

import pytest

from streamproc.cli.main import main
from streamproc.verdicts import verdict


@pytest.mark.parametrize(
    ("ours", "margin", "standing", "ending"),
    [
        (0.2, 0.01, "beats", "5.0 ± 1.0 points fewer."),
        (0.2, 0.06, "cannot yet be told apart from", "5.0 ± 6.0 points fewer."),
        (0.3, 0.01, "does worse than", "5.0 ± 1.0 points more."),
        (0.3, math.nan, "cannot yet be told apart from", "5.0 points more."),
    ],
)
def test_a_lead_counts_only_beyond_its_margin(ours, margin, standing, ending):
    sentence = verdict("votes", 1200, ours, 0.25, margin)
    assert sentence.startswith(f"On votes, the forecast {standing} counting the same votes: over 1,200 items")
    assert sentence.endswith(ending)


def test_the_report_opens_with_a_verdict_on_each_signal(tmp_path, capsys):
    log, page = str(tmp_path / "log.jsonl"), tmp_path / "report.html"
    assert main(["simulate", "--events", "30000", "--seed", "1", "--kind", "mixed", "--out", log]) == 0
    rules = ["--horizon", "2d", "--like-horizon", "2d", "--popular-likes", "3"]
    assert main(["evaluate", log, *rules, "--json", "--report", str(page)]) == 0
    result = json.loads(capsys.readouterr().out)
    title, text = re.search(r"<h2>(.*)</h2>\s*<p>(.*)</p>", page.read_text()).groups()
    assert title == "Verdict"
    forecasts = result["votes"]["popularity"]["forecast"], result["likes"]["models"]["forecast"]
    shares = [f"{each['misordered']['value']:.1%}" for each in forecasts]
    said = re.findall(r"On (\w+), .*? put (\S+) of pairs .*? ± [\d.]+ points", text)
    assert said == list(zip(("votes", "likes"), shares, strict=True))
