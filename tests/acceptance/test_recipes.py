"""Runs the queries and settings files of docs/recipes.md, as they stand there."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamproc.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
VOTERS = range(10, 19)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follows a recipe on these tables, given as {"name(columns)": rows}, and gives the outcomes by item."""
    monkeypatch.chdir(tmp_path)

    def follow(title, tables=()):
        blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.split(f"## {title}\n")[1].split("\n## ")[0], re.DOTALL))
        with closing(sqlite3.connect(":memory:")) as database:
            for table in tables:
                database.execute(f"CREATE TABLE {table}")
                marks = ",".join("?" * len(tables[table][0]))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", tables[table])
            for query, name in re.findall(r"COPY \((.*?)\) TO STDOUT .*? \\g (\S+)", blocks.get("sql", ""), re.DOTALL):
                rows = database.execute(query)
                with Path(name).open("w", newline="") as file:
                    csv.writer(file).writerows([[column[0] for column in rows.description], *rows])
        Path("streamproc.toml").write_text(blocks["toml"])
        assert main(["replay", "--finish", "--out", "out", "--rejected", "rejected", "--rankings", "lists"]) == 0
        assert Path("rejected").read_text() == ""
        return {record["item"]: record for record in read("out") if record["kind"] == "outcome"}

    return follow


def read(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_lemmy(follow):
    posted, voted = "2024-03-01 12:00:00.123456+00", "2024-03-01 13:00:00+00"
    outcomes = follow(
        "Lemmy",
        {
            "post(id, name, body, creator_id, community_id, removed, published, deleted)": [
                (1, "A title", None, 10, 4, False, posted, False),
                (2, "Spam", None, 11, 4, True, posted, False),
            ],
            "post_like(post_id, person_id, score, published)": [(p, v, 1, voted) for p in (1, 2) for v in VOTERS],
            "comment(id, creator_id, post_id, content, removed, published, deleted)": [
                (1, 99, 1, 'Two\n"lines"', False, posted, False)
            ],
            "comment_like(person_id, comment_id, post_id, score, published)": [(v, 1, 1, -1, voted) for v in VOTERS],
        },
    )
    assert {item: (end["up"], end["down"], end["venue"]) for item, end in outcomes.items()} == {
        "post:1": (8, 0, "4"),
        "comment:1": (0, 9, "4"),
    }
    assert {ranking["category"] for ranking in read("lists")} == {None, "posts", "comments"}


def test_discourse(follow):
    def at(hour):
        return f"2024-03-01 {hour}:00:00.5"

    outcomes = follow(
        "Discourse",
        {
            "categories(id, slug, read_restricted)": [(1, "general", "f"), (2, "staff", "t")],
            "topics(id, category_id, archetype, deleted_at)": [
                (1, 1, "regular", None),
                (2, 2, "regular", None),
                (3, None, "private_message", None),
            ],
            "posts(id, user_id, topic_id, raw, post_type, created_at, deleted_at)": [
                (9, 5, 1, "The first", 1, at(10), None),
                *((topic, 5, topic, "Hello,\nall", 1, at(12), None) for topic in (1, 2, 3)),
            ],
            "post_actions(post_id, user_id, post_action_type_id, created_at, deleted_at)": [
                (9, 6, 2, at(11), None),
                *((post, voter, 2, at(13), None) for post in (1, 2, 3) for voter in VOTERS),
                (1, 30, 2, at(13), at(14)),
                (1, 31, 4, at(13), None),
            ],
        },
    )
    assert {item: end["likes"] for item, end in outcomes.items() if item != "9"} == {"1": 9, "2": 9}
    [site] = [ranking for ranking in read("lists") if ranking["venue"] is None]
    assert {place["item"] for place in site["items"]} - {"9"} == {"1"}


def test_stack_exchange(follow):
    def dump(name, rows):
        lines = "".join(f"  <row {row} />\r\n" for row in rows)
        Path(f"{name}.xml").write_text(f'\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n<all>\r\n{lines}</all>')

    post = 'Id="{}" PostTypeId="{}" CreationDate="2024-03-0{}T15:00:00.120" Score="12" Body="&lt;p&gt;Hi&#xA;" {}'
    dump(
        "Posts",
        [
            post.format(9, 1, 1, 'OwnerUserId="3" Title="Why?" Tags="|a|b|"'),
            post.format(1, 2, 4, 'ParentId="9" OwnerDisplayName="gone"'),
            post.format(2, 5, 4, 'OwnerUserId="-1"'),
        ],
    )
    vote = 'Id="{}" PostId="{}" VoteTypeId="{}" CreationDate="2024-03-0{}T00:00:00.000"'
    others = [vote.format(1, 9, 2, 1), vote.format(2, 1, 3, 4), vote.format(3, 1, 5, 4) + ' UserId="3"']
    dump("Votes", others + [vote.format(number, 1, 2, 4) for number in VOTERS])
    outcomes = follow("Stack Exchange")
    assert {item: end["likes"] for item, end in outcomes.items() if item != "9"} == {"1": 9}
    assert next(record for record in read("out") if record["item"] == "1")["likes"] == 0


def test_polis(follow):
    when = "1709294400000,Fri Mar 01 19:00:00 WIB 2024"
    header = "timestamp,datetime,comment-id,author-id,agrees,disagrees,moderated,comment-body"
    Path("comments.csv").write_text(f'{header}\n{when},0,10,7,1,1,"Yes, and\nno"\n')
    votes = "".join(f"{when},0,{voter},{ {11: -1, 12: 0}.get(voter, 1) }\n" for voter in VOTERS)
    Path("votes.csv").write_text("timestamp,datetime,comment-id,voter-id,vote\n" + votes)
    assert {item: (end["up"], end["down"]) for item, end in follow("Polis").items()} == {"0": (6, 1)}
