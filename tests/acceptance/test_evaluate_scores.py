"""`streamproc evaluate` on the current score: at each tally, on a front page, and beside a site's own ranking."""

import json

import pytest

from streamproc.cli.main import main
from streamproc.logs.simulate import Simulation, Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A log, and each item's quality with the time of its post."""
    path, truth = tmp_path_factory.mktemp("logs") / "log.jsonl", []
    with path.open("wb") as file:
        for batch in Simulation(Site(30_000, seed=1)).batches(truth.append):
            file.write(b"\n".join(batch.lines.tolist()) + b"\n")
    (items,) = truth
    return str(path), list(zip(items.number.tolist(), items.posted.tolist(), items.quality.tolist(), strict=True))


def test_each_tally_is_graded_and_the_front_page_tried(site, capsys):
    assert main(["evaluate", site[0], "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    tallies, page = {each["votes"]: each for each in result["votes"]["tallies"]}, result["votes"]["front_page"]
    assert list(tallies) == [0, 1, 2, 3, 5, 10, 20, 40]
    errors = [each["forecast"]["misordered"] for each in tallies.values()]
    assert errors[:7] == sorted(errors[:7], reverse=True)
    assert errors[0] < tallies[0]["count"]["misordered"] == 0.5
    first = result["votes"]["revisions"][0]
    assert (tallies[5]["graded"], tallies[5]["count"]) == (first["graded"], pytest.approx(first["count"]))
    assert tallies[5]["forecast"]["misordered"] == pytest.approx(first["forecast"]["misordered"], abs=0.005)
    assert list(page["rivals"]) == ["counted net", "reddit-hot", "hacker-news", "lemmy-hot"]
    assert 0 < page["regret_ratio"] < 1
    assert result["text"] is result["rivals"] is None


def test_a_rival_is_graded_on_what_it_had_said_by_each_prediction(site, tmp_path, capsys):
    log, items = site
    late = 100 * 86_400_000
    rows = "".join(f"i{item},{ts},{quality}\ni{item},{ts + late},{-quality}\n" for item, ts, quality in items[::2])
    (tmp_path / "seer.csv").write_text(f"item,ts,score\n{rows}")
    lines = (json.dumps({"item": f"i{item}", "ts": ts + late, "score": quality}) for item, ts, quality in items)
    (tmp_path / "late.jsonl").write_text("\n".join(lines))
    flags = ["--rival", f"seer={tmp_path}/seer.csv", "--rival", f"late={tmp_path}/late.jsonl"]
    assert main(["evaluate", log, *flags, "--json"]) == 0
    rivals = json.loads(capsys.readouterr().out)["rivals"]
    seer = rivals["seer"]["popularity"]
    assert seer["forecast_ratio"]["value"] > 1
    assert seer["unscored"] == pytest.approx(seer["graded"], rel=0.3)
    assert rivals["late"]["popularity"]["status"] == "too little data"
    assert main(["evaluate", log, *flags]) == 0
    assert "late, against popularity: too little data" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("rival", "text", "status", "message"),
    [
        ("{}", "", 2, "needs a name"),
        ("ours={}", "item,ts,rank\na,1700000000,1\n", 1, "`item`, `ts` and `score`"),
        ("ours={}", "item,ts,score\na,1700000000,high\n", 1, "is `high`, not a number"),
    ],
)
def test_a_wrong_rival_is_refused(site, tmp_path, capsys, rival, text, status, message):
    (path := tmp_path / "rival.csv").write_text(text)
    assert main(["evaluate", site[0], "--rival", rival.format(path)]) == status
    assert message in capsys.readouterr().err
