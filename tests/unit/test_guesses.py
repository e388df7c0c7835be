"""Files as sites publish them. Each is read rightly, or the run stops and names the flag that settles it."""

import json
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamproc.cli.main import main
from streamproc.errors import UsageError
from streamproc.events.times import SECOND, wall_clock
from streamproc.events.types import Hide, Post
from streamproc.logs import opening
from streamproc.logs.formats import read_source
from streamproc.logs.reading import read_logs
from streamproc.sources.source import Findings, Source

T = 1_706_709_900


@pytest.fixture
def read(tmp_path):
    """Gives a file's events, and leaves the lines of its report in `read.report`."""

    def read(content, name="log.csv", **options):
        (tmp_path / name).write_text(content)
        log = read_logs([Source(str(tmp_path / name), **options)])
        read.report, read.rejected = "\n".join(log.report()), log.rejected
        return [event for batch in log for event in batch.objects()]

    return read


def votes(*cells):
    return "user,item,vote,ts\n" + "".join(f"u{at},7,{cell},{T + at}\n" for at, cell in enumerate(cells))


def values(events):
    return [event.value for event in events]


@pytest.mark.parametrize("block_bytes", [100, 1 << 19])
@pytest.mark.parametrize("strays", [{2: '"half'}, {2: '"half', 9: 'the rest"'}, {2: '"a', 3: '"b', 11: '"c'}], ids=str)
@pytest.mark.parametrize("column", [0, 4])
def test_a_stray_quote_swallows_no_row(read, monkeypatch, strays, column, block_bytes):
    monkeypatch.setattr(opening, "BLOCK_BYTES", block_bytes)
    rows = [["user", "item", "vote", "ts"], *([f"u{at}", "7", "1", str(T + at)] for at in range(12))]
    for at, row in enumerate(rows, -1):
        row.insert(column, strays.get(at, "remark"))
    assert (len(read("".join("\t".join(row) + "\n" for row in rows), "a.tsv")), read.rejected) == (12, 0)
    opened = sum(text.startswith('"') for text in strays.values())
    assert (len(read("".join(",".join(row) + "\n" for row in rows))), read.rejected) == (12 - opened, opened)


@pytest.mark.parametrize("times", [("1/3/24 9:05Z", "13/3/24 10:05Z"), ("Mar 1 2024 9:05Z", "April 13 2024 9:05Z")])
def test_a_stray_quote_is_seen_among_times_of_different_lengths(read, times):
    table = f'user\titem\tvote\tts\tnote\n1\t7\t1\t{times[0]}\t"a\n2\t7\t1\t{times[1]}\tb"\n'
    assert len(read(table, "a.tsv", date_order="dmy")) == 2


def test_a_quoted_cell_may_still_hold_lines_and_separators(read):
    text = "One\ntwo, three, four\nin 2024, 100000, or so"
    assert [post.text for post in read(f'item,ts,text\n7,{T},"{text}"\n8,{T},b\n')] == [text, "b"]


@pytest.mark.parametrize(
    ("cells", "given", "flag"),
    [
        ((1, 2, 3, 4, 5), {}, "--values 1="),
        ((1, 2, 5), {"2": "-1", "5": "1"}, "--values 1="),
        ((1, 2), {"2": "1"}, "--values 1="),
        ((0, 1, 9), {"1..5": "-1", "6..10": "1"}, "--values 0="),
        (("Pass", "Pass", "Fail"), {"Fail": "-1"}, "--values Pass="),
        (("PASS", "failed"), {}, "--values Pass="),
        (("pass", "block"), {"block": "-1"}, "--values Pass="),
        ((1, 1, 1, 1, 1, 1, 4, 5), {}, "--values 1="),
        ((4, 5, 1), {"4-5": "1", "*": "-1"}, r"only `\*` matched"),
        ((1,), {"5..4": "1"}, "lower end"),
        ((1,), {"1..3": "-1", "3..5": "1"}, "overlap"),
    ],
)
def test_a_guess_that_the_column_contradicts_stops_the_run(read, cells, given, flag):
    with pytest.raises(UsageError, match=flag):
        read(votes(*cells), values=given)


@pytest.mark.parametrize(
    ("cells", "given", "expected"),
    [
        ((1, 2, 1), {"2": "-1"}, [1, -1, 1]),
        ((-2, -1, 0, 1, 2), {"2": "1", "-2": "-1"}, [-1, -1, 0, 1, 1]),
        (("agree", "pass", "disagree"), {}, [1, 0, -1]),
        (("true", "FALSE", "t", "f"), {}, [1, -1, 1, -1]),
        ((1, 3.5, 4, 4.5, 5), {"4..5": "1", "*": "-1"}, [-1, -1, 1, 1, 1]),
        ((-10, -1.5, 0, 7, 3), {"-10..-1": "-1", "1..": "1", "3": "skip"}, [-1, -1, 0, 1]),
    ],
)
def test_votes_that_nothing_contradicts(read, cells, given, expected):
    assert (values(read(votes(*cells), values=given)), read.rejected) == (expected, 0)


def test_a_key_that_matched_nothing_is_reported(read):
    read(votes("good", "bda"), values={"good": "1", "bad": "-1", "*": "skip"})
    assert "No cell matched these keys of --values: `bad`" in read.report


@pytest.mark.parametrize("given", [{"Cast": "vote"}, {"Cast": "vote", "Nay": "-1"}])
def test_a_star_for_the_type_column_drops_no_good_vote(read, given):
    table = f"event,user,item,vote,ts\nOpened,a,7,,{T}\nCast,b,7,1,{T}\nCast,c,7,down,{T}\n"
    assert (values(read(table, values=given | {"*": "skip"})), read.rejected) == ([1, -1], 0)


def test_prose_is_no_id_but_a_title_that_repeats_is(read):
    def table(name, cell):
        return f"track,voter,vote,ts,{name}\n" + "".join(f"t,u{at},1,{T},{cell(at)}\n" for at in range(9))

    for name, cell in (("Comment", lambda _: "Great song"), ("statement", lambda at: f"I think {at} things")):
        with pytest.raises(UsageError, match="--map item="):
            read(table(name, cell))
    assert len(read(table("proposal", lambda at: f"Build park {at % 2}"))) == 9


@pytest.mark.parametrize("name", ["posted_at", "Published At"])
def test_a_post_is_dated_by_its_publication_and_a_draft_is_none(read, name):
    table = f"id,author_id,created_at,{name}\n7,a,{T - 10**7},{T}\n8,a,{T},\n"
    assert (read(table), read.rejected) == ([Post(ts=T * SECOND, item="7", author="a")], 0)


def test_a_row_that_never_held_a_vote_is_skipped(read):
    table = f"person_id,post_id,vote,voted_at,read_at\n1,7,t,{T},\n2,7,,,{T}\n"
    assert (values(read(table)), read.rejected) == ([1], 0)


def test_a_table_flags_its_hidden_posts(read):
    table = f"id,author,ts,removed,deleted_at\n1,a,{T},f,\n2,a,{T},t,\n3,a,{T},0,2024-02-01\n"
    found = read(table, hide_when=("removed", "deleted_at"))
    assert [(event.item, event.value) for event in found if isinstance(event, Hide)] == [("2", 1), ("3", 1)]
    with pytest.raises(UsageError, match="Did you mean `removed`"):
        read(table, hide_when=("remove",))


@pytest.mark.parametrize(
    ("flags", "counted"),
    [
        (["--where", "comment_id="], "2 up votes"),
        (["--where", "comment_id!=", "--map", "item=comment_id"], "1 down votes"),
        (["--where", "comment_id=77.0", "--map", "item=comment_id"], "1 down votes"),
    ],
)
def test_rows_are_chosen_by_a_column(tmp_path, monkeypatch, capsys, flags, counted):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(f"user,story_id,comment_id,vote,ts\n1,9,NULL,1,{T}\n2,9,,1,{T}\n1,9,77,-1,{T}\n")
    assert main(["replay", "a.csv", "--check", *flags]) == 0
    assert f"\n  {counted}\n" in capsys.readouterr().out


def test_check_shows_the_columns_that_it_knows_of_a_table_that_it_cannot_read(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(f"voter,proposal,outcome,createdAt\nu,P,yes,{T}\n")
    assert main(["replay", str(tmp_path / "a.csv"), "--check"]) == 2
    shown = [line.split("->")[1].strip() for line in capsys.readouterr().out.splitlines() if "->" in line]
    assert shown == ["user", "item", "(not used)", "ts"]


@pytest.mark.parametrize("mark", ["::", " ", "   "])
def test_other_separators(read, mark):
    table = votes(1, -1).replace(",", mark)
    assert values(read(table, "a.dat")) == [1, -1]
    assert values(
        read("% a remark\n" + table.split("\n", 1)[1], "a.dat", map={"user": "1", "item": "2", "value": "3", "ts": "4"})
    ) == [
        1,
        -1,
    ]


@pytest.mark.parametrize("block_bytes", [250, 1 << 19])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("depth", [1, 2])
def test_an_array_inside_an_object(read, monkeypatch, indent, depth, block_bytes):
    monkeypatch.setattr(opening, "BLOCK_BYTES", block_bytes)
    rows = [{"voter": at, "post_id": 7, "vote": 1, "created": T, "tags": [{"a": "]"}]} for at in range(20)]
    whole = {
        "id": 1,
        "title": "All",
        "created_at": T,
        "sorts": ["a", "b"],
        "votes": rows if depth == 1 else {"rows": rows},
        "next": {"page": 2},
    }
    assert (len(read(json.dumps(whole, indent=indent), "a.json")), read.rejected) == (20, 0)
    assert len(read(json.dumps(rows[0]), "one.json")) == 1


@pytest.mark.parametrize("ending", ["14:05:00 +0000 UTC", "15:05:00.000000001 +0100 CET m=+0.01", "11:05:00 -0300 -03"])
def test_gos_times(read, ending):
    assert [vote.ts for vote in read(f"user,item,vote,ts\n1,7,1,2024-01-31 {ending}\n")] == [T * SECOND]


@pytest.mark.parametrize("block_bytes", [7, 1 << 19])
def test_xml_may_refer_to_characters_that_xml_forbids(read, monkeypatch, block_bytes):
    monkeypatch.setattr(opening, "BLOCK_BYTES", block_bytes)
    [post] = read(f'<posts><row Id="7" Ts="{T}" Body="a&#x0E;&#0;&#xD83D;&#xA;&amp;#x0E;"/></posts>', "a.xml")
    assert post.text == "a\ufffd\ufffd\ufffd\n&#x0E;"


@pytest.mark.parametrize(
    "options",
    [{}, {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}],
    ids=["dictionary", "prefix"],
)
def test_a_small_parquet_file_of_long_repeated_text_is_read_in_small_parts(tmp_path, options):
    rows, path = 2000, tmp_path / "a.parquet"
    texts = pa.chunked_array([pa.array(["x" * 200_000] * 10)] * (rows // 10))
    table = pa.table({"item": range(rows), "ts": [T] * rows, "text": texts})
    pq.write_table(table, path, compression="zstd", **options)
    assert path.stat().st_size < 1 << 20
    count = most = 0
    tracemalloc.start()
    for events, _, _ in read_source(Source(str(path)), Findings(), wall_clock(), lambda _: None):
        count, most = count + len(events.rows), max(most, pa.total_allocated_bytes())
    most += tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, most < 100 << 20) == (rows, True)
