"""Runs the recipes of docs/recipes.md that need no database, as they stand there."""

import json
import re
from pathlib import Path

import pytest

from streamproc.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
VOTERS = range(10, 19)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follows a recipe on the files in the folder, and gives the outcomes by item."""
    monkeypatch.chdir(tmp_path)

    def follow(title):
        blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.split(f"## {title}\n")[1].split("\n## ")[0], re.DOTALL))
        Path("streamproc.toml").write_text(blocks["toml"])
        assert main(["replay", "--finish", "--out", "out", "--rejected", "rejected", "--rankings", "lists"]) == 0
        assert Path("rejected").read_text() == ""
        return {record["item"]: record for record in read("out") if record["kind"] == "outcome"}

    return follow


def read(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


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
