"""`streamproc evaluate`, from a log to its tables, JSON and page."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import average_precision_score

from streamproc.cli.main import main
from streamproc.logs.simulate import Simulation, Site

VOTE_MODELS = {"forecast", "net", "count", "ncm", "qcm", "acm", "ccmv1", "ccmv2"}
RIVALS = {"wilson", "reddit-hot", "hacker-news", "lemmy-hot", "dawid-skene", "community-notes"}


def simulated(path, **site):
    with path.open("wb") as file:
        Simulation(Site(seed=1, **site)).write(file)
    return str(path)


@pytest.fixture(scope="module")
def votes_log(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("logs") / "<img src=x>&.jsonl", events=20_000, items=700, voters=400)


@pytest.fixture
def evaluated(capsys):
    def run(*arguments):
        assert main(["evaluate", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_grades_are_those_of_the_records_that_replay_writes(votes_log, evaluated, tmp_path):
    assert main(["replay", votes_log, "--out", str(tmp_path / "out.jsonl")]) == 0
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    score = {record["item"]: record["score"] for record in records if record.get("revision") == 0}
    ended = [record for record in records if record.get("popularity") is not None]
    ended = ended[len(ended) // 5 :]
    tau = kendalltau([score[each["item"]] for each in ended], [each["popularity"] for each in ended]).statistic

    result = evaluated(votes_log)
    votes = result["votes"]
    assert votes["graded"] == len(ended) < votes["predicted"] == len(score)
    assert votes["popularity"].keys() == votes["net_score"].keys() == VOTE_MODELS | RIVALS
    ours = votes["popularity"]["forecast"]["misordered"]
    assert ours["low"] < ours["value"] == pytest.approx((1 - tau) / 2, abs=1e-4)
    assert votes["popularity"]["wilson"] == votes["popularity"]["count"]
    assert votes["votes_to_match"]["misordered"] > 5
    assert [each["flag"] for each in result["advice"]["recommendations"]] == [
        "--early-votes",
        "--min-votes",
        "--horizon",
    ]
    assert result["likes"] is result["votes_paper"] is None


def test_a_horizon_that_loses_votes_gets_a_longer_one_recommended(votes_log, evaluated):
    advice = evaluated(votes_log, "--horizon", "10m")["advice"]
    recommended = advice["recommendations"][-1]["recommended"]
    assert advice["votes_within"]["10m"] < 0.9 <= advice["votes_within"][recommended]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_a_files_name_stays_text(votes_log, tmp_path, capsys):
    assert main(["evaluate", votes_log, "--report", str(tmp_path / "report.html")]) == 0
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "<img src=x>&.jsonl" in page.text
    assert page.tags.count("img") == 6
    assert "script" not in page.tags
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert re.search(r"^forecast +0\.\d{3} ±0\.\d{3}", capsys.readouterr().out, re.MULTILINE)


def test_the_early_votes_study_varies_k_n_and_folds(votes_log, evaluated, tmp_path):
    study = evaluated(votes_log, "--paper", "--horizon", "2d", "--report", str(tmp_path / "report.html"))["votes_paper"]
    ndcg = {(row["model"], row["folds"], row["n"], row["k"]): row["ndcg"]["value"] for row in study["accuracy"]}
    models, folds, early, _ = map(set, zip(*ndcg, strict=True))
    assert models == {"qcm", "acm", "ncm", "ccmv1", "ccmv2", "ucf", "svd", "svd++", "count"}
    assert (folds, early) == ({2, 3, 4, 5, 10}, {1, 2, 3, 4, 5})
    assert all(ndcg[model, 5, 5, 10] > ndcg[model, 5, 1, 10] for model in ("qcm", "count"))
    assert study["voter_correlations"]["positive"] > 0.5
    assert "Figure 10" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_site_where_every_vote_is_up_is_still_evaluated(evaluated, tmp_path):
    random = np.random.default_rng(0)
    votes = [
        {"type": "vote", "user": user, "item": item, "value": 1, "ts": 1_700_000_000 + 3600 * item + place}
        for item in range(400)
        for place, user in enumerate(random.permutation(12).tolist())
    ]
    (tmp_path / "votes.jsonl").write_text("\n".join(map(json.dumps, votes)))
    result = evaluated(str(tmp_path / "votes.jsonl"), "--paper", "--report", str(tmp_path / "report.html"))
    forecast = result["votes"]["popularity"]["forecast"]
    assert (forecast["regret_at_10"]["value"], forecast["regret_ratio"]["value"]) == (pytest.approx(0), None)
    assert result["votes_paper"]["findings"][1]["held"] is None


@pytest.mark.parametrize("events", [0, 1, 300])
def test_too_little_data_is_said_and_nothing_is_graded(events, votes_log, tmp_path, capsys):
    (tmp_path / "short.jsonl").write_text("".join(Path(votes_log).read_text().splitlines(True)[:events]))
    assert main(["evaluate", str(tmp_path / "short.jsonl"), "--paper", "--report", str(tmp_path / "report.html")]) == 0
    printed = capsys.readouterr().out
    assert "Too little data" in printed
    assert "misordered" not in printed


def test_without_the_extra_tables_work_and_the_rest_says_what_to_install(votes_log, tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'surprise', 'textblob', 'matplotlib', 'jinja2']));"
        "import streamproc.cli.main as cli; sys.exit(cli.main())"
    )

    def run(*flags):
        command = [sys.executable, "-c", program, "evaluate", votes_log, *flags]
        return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])

    for refused in (run("--paper"), run("--report", str(tmp_path / "report.html"))):
        assert refused.returncode == 1
        assert "pip install '.[evaluate]'" in refused.stderr
    assert "community-notes" in run().stdout


def test_the_report_may_not_replace_the_log(votes_log, capsys):
    assert main(["evaluate", votes_log, "--report", votes_log]) == 2
    assert "is also an input" in capsys.readouterr().err


def test_likes_are_graded_on_the_records_that_replay_writes_beside_the_votes(evaluated, tmp_path):
    log = simulated(tmp_path / "mixed.jsonl", events=30_000, kind="mixed")
    assert main(["replay", log, "--like-horizon", "5d", "--out", str(tmp_path / "out.jsonl")]) == 0
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    records = [record for record in records if record["signal"] == "likes"]
    chance = {record["item"]: record["p_popular"] for record in records if record.get("revision") == 0}
    ended = [record for record in records if record["kind"] == "outcome"]
    ended = ended[len(ended) // 3 :]
    precision = average_precision_score([each["popular"] for each in ended], [chance[each["item"]] for each in ended])

    result = evaluated(log, "--like-horizon", "5d")
    assert result["votes"]["status"] == "graded"
    assert result["likes"]["graded"] == len(ended)
    assert result["likes"]["models"].keys() == {"forecast", "ols", "median", "median/cat"}
    assert result["likes"]["models"]["forecast"]["average_precision"]["value"] == pytest.approx(precision, abs=0.005)


def test_the_micro_reviews_study_finds_that_only_the_author_matters_where_that_is_so(evaluated, tmp_path):
    random, events = np.random.default_rng(0), []
    for item in range(600):
        author, ts = int(random.integers(20)), 1_700_000_000 + 3600 * item
        text = "Дуже смачна кава тут" if item % 10 == 0 else "The coffee is very good" + " indeed" * random.integers(4)
        events.append({"type": "post", "item": item, "author": author, "venue": item % 7, "text": text, "ts": ts})
        events += [{"type": "like", "item": item, "ts": ts + 60}] * random.poisson(9 if author < 6 else 1)
    (tmp_path / "likes.jsonl").write_text("\n".join(map(json.dumps, events)))
    report = tmp_path / "report.html"

    result = evaluated(str(tmp_path / "likes.jsonl"), "--like-horizon", "1d", "--paper", "--report", str(report))
    study = result["likes_paper"]
    recall = {(row["model"], row["features"]): row["macro_recall"]["value"] for row in study["strategies"]}
    assert 500 < study["candidates"] <= 540
    assert (study["runs"], len(recall)) == (25, 3 + 5 * 6)
    for model in ("ols", "svr-linear", "svr-rbf", "svm-linear", "svm-rbf"):
        assert recall[model, "content"] < 0.6 < 0.85 < recall[model, "user"]
    assert study["features"][0]["group"].startswith("user")
    assert next(each["mean"] for each in study["features"] if each["name"] == "adjectives") > 0.1
    assert [each["features"] for each in study["removals"]] == list(range(len(study["removals"]), 0, -1))
    assert all(each["anova"] < 0.01 for each in study["differences"] if each["between"] == "feature sets, with ols")
    assert "Kruskal-Wallis" in report.read_text(encoding="utf-8")


def test_likes_with_no_popular_post_are_too_little(evaluated, tmp_path):
    log = simulated(tmp_path / "likes.jsonl", events=8000, kind="likes")
    result = evaluated(log, "--popular-likes", "100000", "--paper")
    assert result["likes"]["status"] == result["likes_paper"]["status"] == "too little data"
