import csv
import gzip
import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import pyarrow.parquet as pq
import pytest

from streamproc.cli.main import main
from streamproc.logs import opening, sorting
from streamproc.settings.file import setting_names

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
T = 1_706_709_900
COMMAND = [sys.executable, "-m", "streamproc"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return tmp_path


def votes(items=("a", "b"), voters=10):
    return [
        {"type": "vote", "user": f"u{user}", "item": item, "value": 1 if user > place else -1, "ts": T + user}
        for user in range(voters)
        for place, item in enumerate(items)
    ]


def write(name, events):
    Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return name


def read(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def replay(*arguments):
    return main(["replay", *arguments])


def test_every_output_matches_its_schema_and_the_summary_shows_the_top(capsys):
    write("log", [*votes(), {"type": "vote"}])
    assert replay("log", "--finish", "--out", "o", "--profiles", "p", "--rankings", "r", "--rejected", "x") == 0
    schemas = {"o": "item-record", "p": "records/profile", "r": "records/ranking", "x": "records/rejection"}
    for name, schema in schemas.items():
        assert read(name)
        for record in read(name):
            jsonschema.validate(record, json.loads((ROOT / "schemas" / f"{schema}.json").read_text()))
    assert [(bad["file"], bad["line"]) for bad in read("x")] == [("log", 21)]
    assert [place["item"] for place in read("r")[0]["items"]] == ["a", "b"]
    shown = capsys.readouterr()
    assert shown.out == ""
    assert all(part in shown.err for part in ("1 rejected", "0 late (0.0%)", "2 predicted (100.0%)", "  a\n"))


def test_pipes_give_the_same_bytes_as_files():
    replay(write("log", votes()), "--out", "o")
    piped = gzip.compress(Path("log").read_bytes())
    done = subprocess.run([*COMMAND, "replay", "-", "--out", "-"], input=piped, capture_output=True, check=True)
    assert done.stdout == Path("o").read_bytes() != b""


def test_order_batch_size_and_spilling_change_no_byte(monkeypatch):
    main(["simulate", "--events", "6000", "--kind", "mixed", "--moderation", "0.01", "--out", "made"])
    events = list({event["ts"]: event for event in read("made")}.values())
    replay(write("sorted", events), "--finish", "--out", "o1", "--profiles", "p1", "--rankings", "r1")
    random.Random(1).shuffle(events)
    monkeypatch.setattr(opening, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(sorting, "BATCH_ROWS", 37)
    monkeypatch.setattr(sorting, "RUN_BYTES", 40_000)
    parts = write("a", events[:2000]), write("b", events[2000:])
    replay(*parts, "--finish", "--out", "o2", "--profiles", "p2", "--rankings", "r2")
    for name in "opr":
        assert Path(f"{name}1").read_bytes() == Path(f"{name}2").read_bytes() != b""


@pytest.mark.parametrize(("good", "bad", "status"), [(99, 1, 0), (98, 2, 1), (50, 49, 0), (0, 1, 1), (0, 0, 0)])
def test_the_status_follows_the_share_rejected(capsys, good, bad, status):
    log = write("log", votes(["a"], good) + [votes()[0] | {"value": 7}] * bad)
    assert replay(log, "--out", "o", "--rejected", "x") == status
    assert len(read("x")) == bad
    assert Path("o").exists() == bool(good or not bad)
    assert (f"{bad} x `value`" in capsys.readouterr().err) == bool(bad)


def test_many_late_votes_bring_a_horizon_that_would_count_them(capsys):
    log = write("log", [vote | {"ts": T + at * 3600} for at, vote in enumerate(votes(["a"], 30))])
    replay(log, "--horizon", "4h")
    assert "--horizon 32h" in capsys.readouterr().err
    replay(log, "--horizon", "32h")
    assert "--horizon" not in capsys.readouterr().err


def test_csv_and_parquet_hold_what_json_lines_holds():
    log = write("log", votes())
    for extension in ("jsonl", "csv", "parquet", "jsonl.gz"):
        replay(
            log, "--finish", "--out", f"o.{extension}", "--rankings", f"r.{extension}", "--profiles", f"p.{extension}"
        )
    records, rows = read("o.jsonl"), pq.read_table("o.parquet").to_pylist()
    assert [(row["id"], row["up"], row["popularity"]) for row in rows] == [
        (record["id"], record["up"], record.get("popularity")) for record in records
    ]
    assert (rows[0]["models_qcm"], rows[0]["interval_high"]) == (records[0]["models"]["qcm"], records[0]["interval"][1])
    with Path("o.csv").open() as file:
        assert list(csv.DictReader(file)) == [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    assert pq.read_table("r.parquet").select(["rank", "item", "score"]).to_pylist() == read("r.jsonl")[0]["items"]
    assert pq.read_table("p.parquet").to_pylist() == read("p.jsonl")
    assert gzip.decompress(Path("o.jsonl.gz").read_bytes()) == Path("o.jsonl").read_bytes()


def test_users_text_is_never_a_formula_or_a_terminal_command(capsys):
    items = ["=1+1", "+1", "-2", "@SUM(A1)", "\t=1", " =1", "a;=1", "\x1b[2J"]
    replay(write("log", votes(items)), "--out", "o.csv")
    with Path("o.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["item"] for row in rows} == {"'" + item for item in items[:6]} | set(items[6:])
    assert min(float(row["models_count"]) for row in rows) < 0
    assert '"a;=1"' in Path("o.csv").read_text()
    assert "\x1b" not in capsys.readouterr().err


@pytest.mark.parametrize("outputs", [["--out", "./log"], ["--rejected", "link"], ["--out", "o", "--profiles", "o"]])
def test_no_output_overwrites_an_input_or_another_output(folder, outputs):
    os.link(write("log", votes()), "link")
    assert replay("log", *outputs) == 2
    assert (read("log"), sorted(path.name for path in folder.iterdir())) == (votes(), ["link", "log"])


def test_a_failed_run_leaves_the_old_output_and_nothing_else(folder):
    Path("cut.gz").write_bytes(gzip.compress(Path(write("log", votes())).read_bytes())[:-9])
    write("o", ["old"])
    assert replay("log", "cut.gz", "--out", "o", "--profiles", "p.parquet", "--rejected", "x.csv") == 1
    assert (read("o"), sorted(path.name for path in folder.iterdir())) == (["old"], ["cut.gz", "log", "o"])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_output(folder, stop):
    with subprocess.Popen(
        [*COMMAND, "replay", "-", "--out", "o"], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        while run.poll() is None and not any(folder.iterdir()):
            time.sleep(0.02)
        time.sleep(0.1)
        run.send_signal(stop)
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode != 0
    assert [path.suffix for path in folder.iterdir()] == ([".partial"] if stop == signal.SIGKILL else [])


@pytest.mark.parametrize("start", [b'{"a":"', b'[{"a":"', b"user,item,vote,ts\n"])
def test_a_line_of_a_gibibyte_is_refused_within_two(start):
    with Path("log").open("wb") as file:
        file.write(start)
        file.truncate(1 << 30)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    done = subprocess.run([*COMMAND, "replay", "log"], preexec_fn=cap, capture_output=True, text=True, check=False)
    assert (done.returncode, "1 MiB" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_flag_beats_a_variable_which_beats_the_file(monkeypatch):
    def first_prediction(*flags):
        assert replay(write("log", votes()), "--out", "o", *flags) == 0
        return read("o")[0]["up"] + read("o")[0]["down"]

    Path("streamproc.toml").write_text("\ufeffEarly-Votes = 2\r\n")
    assert first_prediction() == 2
    monkeypatch.setenv("STREAMPROC_EARLY_VOTES", "3")
    assert (first_prediction(), first_prediction("--early-votes", "4")) == (3, 4)


@pytest.mark.parametrize(
    ("words", "settings", "advice"),
    [
        ("repaly log", "", "`replay`"),
        ("replay log --horizn 3d", "", "`--horizon`"),
        ("replay log --map usr=who", "", "`user`"),
        ("replay log --map user", "", "user=voter_id"),
        ("replay log --set type=lik", "", "`like`"),
        ("replay log --values yes=2", "", "-1"),
        ("replay log --horizon 7", "", "unit"),
        ("replay log --encoding klingon", "", "cp1252"),
        ("replay log --finish --redis redis://127.0.0.1", "", "--finish"),
        ("replay", "", "name a log"),
        ("replay log", "min_vote = 3", "`min_votes`"),
        ("replay log", "horizon = 7d", "line 1"),
        ("replay", "[[sources]]\npath = 'log'", "`source`"),
        ("replay", "[[source]]\npath = 'log'\nprefx = 'a'", "`prefix`"),
        ("replay", "[[source]]\npath = 'log'\nhorizon = '1d'", "above the first"),
        ("replay", "[[source]]\nprefix = 'a'", "`path` or a `topic`"),
        ("replay --check", "[[source]]\ntopic = 'a'\nstart = 'soon'", "earliest"),
        ("send log --speed 0", "", "--speed"),
    ],
)
def test_wrong_usage_gets_status_2_and_advice(capsys, words, settings, advice):
    write("log", votes())
    Path("streamproc.toml").write_text(settings)
    assert main(words.split()) == 2
    assert advice in capsys.readouterr().err


def test_a_misspelt_variable_gets_a_suggestion(capsys, monkeypatch):
    monkeypatch.setenv("STREAMPROC_KAFKA_PORT", "tcp://127.0.0.1:9092")
    assert replay(write("log", votes())) == 0
    monkeypatch.setenv("STREAMPROC_HORIZN", "1d")
    assert replay("log") == 2
    assert "STREAMPROC_HORIZON?" in capsys.readouterr().err


def test_flags_add_to_a_files_source_and_can_swap_signs():
    Path("a1.csv").write_text("who,item,vote,ts\n" + "".join(f"{user},7,-1,{T}\n" for user in range(5)))
    Path("streamproc.toml").write_text("[[source]]\npath = 'a*.csv'\nprefix = 'p'\nmap = ['user=who']")
    assert replay("--values", "-1=1", "./a1.csv", "--values", "1=-1", "--out", "o") == 0
    assert [(record["item"], record["up"]) for record in read("o")] == [("p7", 5)]


def test_a_mapped_column_must_be_in_some_file_but_not_in_all(capsys):
    Path("a.csv").write_text(f"who,item,vote,ts\n1,7,1,{T}\n")
    assert replay("a.csv", write("log", votes()), "--map", "user=who") == 0
    assert "21 events read, 0 rejected" in capsys.readouterr().err
    assert replay("a.csv", "log", "--map", "user=who", "--map", "venue=whoo") == 2
    assert "Did you mean `who`" in capsys.readouterr().err


@pytest.mark.parametrize(("change", "flag"), [({"ts": "2024-01-31 10:00"}, "--timezone"), ({"ts": None}, "`ts`")])
def test_json_events_that_all_share_a_fault_are_rejected_with_its_remedy(capsys, change, flag):
    events = [{key: value for key, value in (vote | change).items() if value} for vote in votes()]
    assert replay(write("log", events), "--rejected", "x") == 1
    assert (len(read("x")), flag in capsys.readouterr().err) == (20, True)


def test_check_shows_each_column_and_writes_nothing(folder, capsys):
    Path("a.csv").write_text(f"Voter;Post ID;Vote;Browser;Time\n1;7;up;x;{T}\n")
    assert replay("a.csv", "--check", "--out", "o") == 0
    shown = " ".join(capsys.readouterr().out.split())
    parts = ("semicolons", "Voter -> user", "Post ID -> item", "Browser -> (not used)", "2024-01-31T14:05:00Z")
    assert all(part in shown for part in parts)
    assert [path.name for path in folder.iterdir()] == ["a.csv"]
    assert replay("a.csv", "--check", "--map", "ts=Browser") == 1


def test_the_manual_names_every_setting():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    spellings = {name: (f"`--{name.replace('_', '-')}`", f"`STREAMPROC_{name.upper()}`") for name in setting_names()}
    assert [name for name, (flag, variable) in spellings.items() if flag not in manual and variable not in manual] == []


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real logs are not beside the repository")
def test_a_published_polis_file_replays_as_its_clean_log_does():
    published = SHARED / "logs" / "as-published" / "polis-votes.csv"
    with published.open() as file:
        cells = [(r["voter-id"], r["comment-id"], int(r["vote"]), int(r["timestamp"])) for r in csv.DictReader(file)]
    clean = write(
        "clean", [dict(zip(("type", "user", "item", "value", "ts"), ("vote", *row), strict=True)) for row in cells]
    )
    assert replay(str(published), "--finish", "--out", "a") == replay(clean, "--finish", "--out", "b") == 0
    assert read("a") == read("b") != []
