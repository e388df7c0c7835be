"""One small log, saved in many ways, must always give the same events."""

import gzip
import io
import json
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamproc.errors import StreamprocError, UsageError
from streamproc.events.times import DAY, SECOND
from streamproc.events.types import Like, Post, Vote
from streamproc.logs import opening
from streamproc.logs.reading import read_logs
from streamproc.sources.source import Source

T = 1_706_709_900  # 2024-01-31T14:05:00Z
VOTES = [Vote(ts=(T + at) * SECOND, user=str(40 + at), item="7", value=value) for at, value in enumerate([1, -1, 0])]
CSV = f"user,item,value,ts\n40,7,1,{T}\n41,7,-1,{T + 1}\n42,7,0,{T + 2}\n"
ROWS = [{"user": 40 + at, "item": 7, "value": vote.value, "ts": T + at} for at, vote in enumerate(VOTES)]
STANDARD = [{"type": "vote"} | row for row in ROWS]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table({**pa.Table.from_pylist(ROWS).to_pydict(), **columns}), file)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    """Gives a file's events, and leaves its rejections in `read.rejections`."""

    def read(content, name="log.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        read.rejections = []
        log = read_logs([Source(str(path), **options)], reject=read.rejections.extend)
        return [event for batch in log for event in batch.objects()]

    return read


SAVED = {
    "plain.csv": CSV,
    "excel.CSV": "\ufeffsep=;\r\n" + CSV.replace(",", ";").replace("\n", ";\r\n") + ";;;;\r\n",
    "old-mac.csv": CSV.replace("\n", "\r"),
    "no-last-line-end.csv": CSV.strip(),
    "title.csv": "Votes, all of them\nExported,2024-02-01\n\n" + CSV.replace("\n41", "\n\n,,,\n  \n41"),
    "tabs.tsv": CSV.replace(",", "\t"),
    "psql.txt": CSV.replace(",", " | ").replace("ts\n", "ts\n---+---\n") + "(3 rows)\n",
    "quoted.csv": "".join('"' + line.replace(",", '", "') + '"\n' for line in CSV.splitlines()),
    "names.csv": CSV.replace("user,item,value,ts", " User ID ,Post-Id,VOTE,Created At (UTC)"),
    "pandas.csv": f",user_id,item_id,vote,timestamp\n0,40.0,7.0,1.0,{T}.0\n1,41,7,-1.0,{T + 1}\n2,42,7,-0.0,{T + 2}",
    "words.csv": CSV.replace(",1,", ",Up,").replace(",-1,", ", DOWN ,"),
    "signs.csv": CSV.replace(",1,", ",+1,").replace(",-1,", ",\u22121,"),
    "mysql.tsv": CSV.replace(",", "\t").replace("\n", "\tNULL\t\\N\n").replace("NULL\t\\N", "author\tvenue", 1),
    "unused-latin.csv": CSV.replace("\n", ",café\n").encode("latin-1"),
    "multi-line-note.csv": CSV.replace("\n", ',"a\n""b"",c"\n').replace('"a\n""b"",c"', "note", 1),
    "rails.csv": CSV.replace("ts\n", "created_at\n").replace("\n", ",5\n").replace(",5\n", ",updated_at\n", 1),
    "no-extension": CSV,
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "standard.jsonl": "\ufeff" + lines(STANDARD).replace("\n", "\r\n\r\n"),
    "untyped.jsonl": lines(ROWS),
    "own-names.ndjson": lines(
        {"Voter": r["user"], "postId": 7.0, "vote": str(r["value"]), "time": r["ts"]} for r in ROWS
    ),
    "partly-words.jsonl": lines(STANDARD).replace('"value": -1', '"value": "down"'),
    "batches.jsonl": lines([STANDARD[:2], STANDARD[2:]]),
    "array.json": json.dumps([row | {"note": 'a "]}, \\'} for row in STANDARD]),
    "pretty.json": json.dumps(ROWS, indent=2),
    "lines.json": lines(STANDARD),
    "rows.xml": "<v>"
    + "".join('<row User="{user}" Item="7" Vote="{value}" Ts="{ts}"/>'.format(**r) for r in ROWS)
    + "</v>",
    "plain.parquet": parquet(),
    "packed.parquet.gz": gzip.compress(parquet()),
    "typed.parquet": parquet(
        user=[40.0, 41.0, 42.0],
        item=pa.array(["7"] * 3).dictionary_encode(),
        value=[Decimal("1.0"), Decimal("-1.0"), Decimal("0.0")],
        ts=pa.array([(T + at) * 10**9 for at in range(3)], pa.timestamp("ns", "Asia/Tokyo")),
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_log_gives_the_same_events(read, name):
    assert (read(SAVED[name], name), read.rejections) == (VOTES, [])


@pytest.mark.parametrize("name", ["excel.CSV", "packed.csv.zst", "pretty.json", "standard.jsonl", "plain.parquet"])
def test_standard_input_takes_any_format(monkeypatch, name):
    content = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert [event for batch in read_logs(["-"]) for event in batch.objects()] == VOTES


def test_files_are_merged_by_time_then_by_their_order(tmp_path):
    (tmp_path / "b.csv").write_text(f"user,item,vote,ts\nb1,7,1,{T + 1}\nb2,7,1,{T}\nb3,7,1,{T}\n")
    (tmp_path / "a.jsonl").write_text(lines(STANDARD))
    log = read_logs([tmp_path / "b.csv", tmp_path / "a.jsonl"])
    assert [event.user for batch in log for event in batch.objects()] == ["b2", "b3", "40", "b1", "41", "42"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_must_be_named(read, encoding):
    content = CSV.replace("41", "Zoë").encode(encoding)
    assert read(content, encoding=encoding)[1].user == "Zoë"
    try:
        read(content)
        complaint = read.rejections[0].reason
    except UsageError as error:
        complaint = str(error)
    assert "--encoding" in complaint


def test_ids_that_only_look_like_numbers_stay_exact(read):
    ids = ["042", "9007199254740993", "1.10", "1.000", "1e5", "NA", "null"]
    assert [vote.user for vote in read("user,item,vote,ts\n" + "".join(f"{i},7,1,{T}\n" for i in ids))] == ids
    assert read(lines([ROWS[0] | {"user": " 42.0"}]), "a.jsonl")[0].user == " 42.0"
    assert read(parquet(user=[UUID(int=1)] * 3), "a.parquet")[0].user == str(UUID(int=1))


def test_na_is_missing_among_numbers_and_a_name_elsewhere(read):
    table = f'# PostId, UserId, Time, Forum\n"PostId","UserId","Time","Forum"\n7,NA,{T},NA\n7,3,{T},NA\n'
    assert [like.user for like in read(table, set={"type": "like"})] == [None, "3"]
    assert [(post.author, post.venue) for post in read(table, set={"type": "post"})] == [(None, "NA"), ("3", "NA")]


SPELLINGS = [
    "2024-01-31 14:05:00+00",
    "2024-01-31T19:35:00.000000000+05:30",
    "2024-01-31 14:05:00 UTC",
    "2024-01-31 09:05:00 -0500",
    "2024-01-31 15:05",
    "2024/01/31 15:05:00",
    "31/01/2024 15:05",
    "31.01.2024 15:05:00",
    "31-01-2024 15:05:00",
    "1/31/2024 3:05:00 PM",
    "1/31/24, 3:05 pm",
    "31 Jan 2024 15:05",
    "31-Jan-24 15:05:00",
    "January 31, 2024 3:05 PM",
    "Wed, 31 Jan 2024 14:05:00 GMT",
    "Wed Jan 31 15:05:00 CET 2024",
    "Wed Jan 31 14:05:00 +0000 2024",
    "Wed Jan 31 2024 16:05:00 GMT+0200 (Eastern European Standard Time)",
    f"{T}000",
    "1.7067099e9",
    f"{T},0",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_usual_date_spellings(read, spelling):
    votes = read(f'user,item,vote,ts\n1,7,1,"{spelling}"\n', timezone=ZoneInfo("Europe/Paris"))
    assert ([vote.ts for vote in votes], read.rejections) == ([T * SECOND], [])


def test_local_times_follow_the_clock_changes_as_single_times_do(read):
    zone = ZoneInfo("America/New_York")
    moments = [
        datetime(2024, month, day, hour, 30) for month, day in ((3, 10), (7, 1), (11, 3)) for hour in (0, 1, 2, 4)
    ]
    votes = read("user,item,vote,ts\n" + "".join(f"1,7,1,{moment}\n" for moment in moments), timezone=zone)
    assert [vote.ts for vote in votes] == [moment.replace(tzinfo=zone).timestamp() * SECOND for moment in moments]


def test_one_clear_date_settles_the_order_for_the_file(read):
    votes = read("user,item,vote,date,time\n1,7,1,01/02/2024,14:05\n2,7,1,31/01/2024,14:05\n", timezone=UTC)
    assert [vote.ts for vote in votes] == [T * SECOND, T * SECOND + DAY]
    assert read("user,item,vote,ts\n1,7,1,02/01/2024 14:05\n", timezone=UTC, date_order="mdy")[0].ts == votes[1].ts


DOUBTS = {
    "user,item,vote,ts\n" + "1,7,1,01/01/2024 10:00Z\n" * 9 + "1,7,1,02/01/2024 10:00Z\n": "--date-order",
    "user,item,vote,ts\n1,7,1,01/02/2024 10:00Z\n": "--date-order",
    "user,item,vote,ts\n1,7,1,2024-01-31 10:00\n": "--timezone",
    "user,item,vote,ts\n1,7,1,Fri Dec 09 16:25:39 WIB 2016\n": "--timezone",
    f"user_id,post_id,comment_id,vote,ts\n1,7,8,1,{T}\n": "--map item=",
    f"user,user,item,vote,ts\n1,2,7,1,{T}\n": "--map user=",
    f"usr_id,item,vote,ts\n1,7,1,{T}\n": "--map user=usr_id",
    f"user,item,ts\n1,7,{T}\n": "--set type=",
    lines([{"user_id": 1, "voter": 2, "item": 7, "vote": 1, "ts": T}]): "--map user=",
    parquet(ts=[date(2024, 1, 31)] * 3): "--timezone",
}


@pytest.mark.parametrize("content", DOUBTS, ids=range(len(DOUBTS)))
def test_a_doubt_stops_the_run_and_names_its_flag(read, content):
    with pytest.raises(UsageError, match=DOUBTS[content]):
        read(content, "log")


@pytest.mark.parametrize("name", ["plain.csv", "untyped.jsonl", "plain.parquet"])
@pytest.mark.parametrize("field", ["user", "venue"])
def test_a_misspelt_column_gets_a_suggestion(read, name, field):
    with pytest.raises(UsageError, match="Did you mean `user`"):
        read(SAVED[name], name, map={field: "usre"})


def test_map_set_values_and_prefix(read):
    table = f"who,thread,n,stars,at\na,1,2,5,{T}\nb,1,2,3,{T}\nc,1,2,1.0,{T}\n"
    mapping = {"user": "Who", "item": "thread+n", "value": "stars", "ts": "at"}
    votes = read(table, map=mapping, set={"venue": "v"}, values={"5": "1", "1": "-1", "*": "skip"}, prefix="c:")
    expected = [Vote(ts=T * SECOND, user=u, item="c:1 2", value=v, venue="v") for u, v in (("a", 1), ("c", -1))]
    assert (votes, read.rejections) == (expected, [])


def test_columns_go_by_number_when_there_is_no_header(read):
    assert read(CSV.split("\n", 1)[1], map={"user": "1", "item": "2", "value": "3", "ts": "4"}) == VOTES


def test_nested_fields_go_by_dotted_paths(read):
    rows = [row | {"user": {"ids": [row["user"]], "id": row["user"]}} for row in ROWS]
    assert read(lines(rows), "a.jsonl", map={"user": "user.ids.0"}) == VOTES
    assert read(parquet(user=[row["user"] for row in rows]), "a.parquet", map={"user": "user.id"}) == VOTES


def test_one_table_may_hold_several_types(read):
    table = f"event,user_id,post_id,title,is_private,time\nPost,a,7,Hi,t,{T}\nDownvote,b,7,x,,{T}\nlike,,7,,,{T}\n"
    assert read(table) == [
        Post(ts=T * SECOND, item="7", author="a", text="Hi", private=True),
        Vote(ts=T * SECOND, user="b", item="7", value=-1),
        Like(ts=T * SECOND, item="7", value=1),
    ]


def test_a_table_of_posts_needs_no_flags(read):
    table = f'id,user_id,title,score,created_at\n7,a,"Hi,\nall",12,{T}\n'
    assert read(table) == [Post(ts=T * SECOND, item="7", author="a", text="Hi,\nall")]


BAD_ROWS = {
    f"9,7,2,{T}": "--values",
    f"9,7,,{T}": "`value` is missing",
    f"NULL,7,1,{T}": "`user` is missing",
    f"1.23457E+18,7,1,{T}": "lost digits",
    "9,7,1,1.70671E+12": "lost digits",
    "9,7,1,45322.5": "epoch",
    "9,7,1,2024-02-30 10:00Z": "`ts`",
    "9,7,1,March": "`ts`",
    "9,7,1,2999-01-01 10:00Z": "ahead",
    f"{'é' * 257},7,1,{T}": "512 bytes",
    "9,7,1": "row has 3",
    f"9,7,1,{T},x": "row has 5",
    f'"9,7,1,{T}': "quote",
    f'9,7,1,"{T}': "quote",
    "9,7,1," + "x" * (3 << 20): "1 MiB",
}


@pytest.mark.parametrize("row", BAD_ROWS, ids=range(len(BAD_ROWS)))
def test_a_bad_row_is_rejected_alone_with_its_line(read, row):
    assert read(CSV.replace("\n41", f"\n{row}\n41")) == VOTES
    [rejection] = read.rejections
    assert (rejection.line, rejection.raw) == (3, row[:4096])
    assert BAD_ROWS[row] in rejection.reason


@pytest.mark.parametrize(
    "change",
    [
        {"type": None},
        {"type": "poke"},
        {"user": True},
        {"user": 1.5},
        {"user": ""},
        {"item": {"id": 1}},
        {"value": True},
        {"value": 2},
        {"ts": True},
        {"ts": "2024-01-31 10:00"},
        {"private": 7},
        {"type": "like", "value": -1},
    ],
    ids=str,
)
def test_a_bad_standard_event_is_still_rejected_after_its_second_reading(read, change):
    assert read(lines([STANDARD[0], STANDARD[0] | change, *STANDARD[1:]]), "a.jsonl") == VOTES
    assert [rejection.line for rejection in read.rejections] == [2]


@pytest.mark.parametrize("first", ["oops", "[1,", "[" * 100_000, '{"a":' * 100_000, "x" * (3 << 20)], ids=range(5))
def test_a_bad_first_line_does_not_hide_the_format(read, first):
    assert read(f"{first}\n{lines(STANDARD)}", "a.jsonl") == VOTES
    assert [rejection.line for rejection in read.rejections] == [1]


@pytest.mark.parametrize("block_bytes", [64, 101, 4096])
@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl"])
def test_block_size_changes_no_event_and_no_line_number(read, monkeypatch, block_bytes, name):
    monkeypatch.setattr(opening, "BLOCK_BYTES", block_bytes)
    texts = ['a,"b"\n\n],\\' if at % 3 == 0 else "plain" for at in range(60)]
    rows = [{"item": str(at), "text": text, "ts": 5 if at == 50 else T} for at, text in enumerate(texts)]
    content = {
        "a.csv": "item,text,ts\n"
        + "".join('{},"{}",{}\n'.format(r["item"], r["text"].replace('"', '""'), r["ts"]) for r in rows),
        "a.json": "[\n" + ",\n\n".join(map(json.dumps, rows)) + "]",
        "a.jsonl": lines(rows),
    }[name]
    assert [post.text for post in read(content, name)] == texts[:50] + texts[51:]
    [rejection] = read.rejections
    assert rejection.raw.startswith(content.split("\n")[rejection.line - 1].rstrip(","))


LONG = lines(STANDARD * 500).encode()
REFUSED = {
    "headless.csv": (f"1,7,1,{T}\n", "--map"),
    "cut.jsonl.gz": (gzip.compress(LONG)[:-30], "cut short"),
    "cut.jsonl.zst": (pa.compress(LONG, "zstd", asbytes=True)[:-10], "cut short"),
    "cut.parquet": (parquet()[:-20], "cut short"),
    "cut.json": (json.dumps(STANDARD)[:-1], "cut short"),
    "cut.xml": (SAVED["rows.xml"][:-4], "cut short"),
    "deep.json": ("[" * 100_000 + "]" * 100_000, "nested"),
    "long.json": ('[{"a": "' + "x" * (3 << 20) + '"}]', "1 MiB"),
    "long.csv": ("x" * (3 << 20), "1 MiB"),
    "long.xml": ('<v><row a="' + "x" * (6 << 20), "1 MiB"),
    "entities.xml": ('<!DOCTYPE v [<!ENTITY a "b">]><v/>', "DOCTYPE"),
    "book.xlsx": (b"PK\x03\x04", "CSV"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_damaged_file_is_refused_by_name(read, name):
    with pytest.raises(StreamprocError, match=f"{name}: .*{REFUSED[name][1]}"):
        read(REFUSED[name][0], name)
