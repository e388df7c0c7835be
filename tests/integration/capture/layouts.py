"""Four sites' tables: the transactions that change them, and what SQL says that streamproc should then hold.

In a transaction, {user}, {post}, {comment}, {venue} and {value} are drawn at random, and {new} is an unused id.
"""

import random
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

PAGE = (Path(__file__).parents[3] / "docs" / "recipes.md").read_text()
USERS, VENUES = 80, 5


def recipe(title):
    """The code blocks of one section of docs/recipes.md, in order."""
    return re.findall(r"```\w+\n(.*?)```", PAGE.split(f"## {title}\n")[1].split("\n## ")[0], re.DOTALL)


FUNCTIONS, CONNECTOR, EXPORT, SETTINGS = recipe("Following a PostgreSQL site")


@dataclass(frozen=True)
class Layout:
    name: str
    setup: str
    export: str
    settings: str
    posting: str
    transactions: dict[str, int]  # and how often each comes
    truth: str  # gives item, venue, private, hidden, up and down
    connector: dict[str, str] = field(default_factory=dict)
    signal: str = "votes"
    partitions: int = 3

    @property
    def tables(self):
        return Path(__file__).with_name(f"{self.name}.sql").read_text()

    def history(self, seed):
        """Endless transactions. Most touch the newest items, so that votes meet."""
        chance, posts = random.Random(seed), 0
        for number in range(1, 10**9):
            [text] = chance.choices(list(self.transactions), list(self.transactions.values()))
            if number <= 3 or chance.random() < 0.008:
                text, posts = self.posting, posts + 1
            post, comment = (max(1, posts - int(chance.expovariate(0.25))) for _ in range(2))
            user, venue, value = chance.randint(1, USERS), chance.randint(1, VENUES), chance.choice([1, 1, -1])
            yield text.format(user=user, post=post, comment=comment, venue=venue, value=value, new=posts)


def from_recipe(name, title, *rest, **keywords):
    setup, export, settings = recipe(title)
    setup = f"{FUNCTIONS}{setup}SELECT streamproc.install();"
    return Layout(name, setup, EXPORT + export, f"{settings}\n{SETTINGS}", *rest, **keywords)


def may_vote(table, kind, banned):
    """Gives a row, in which `id` is the item's, if it still exists and the user is not banned."""
    return f"FROM {table} WHERE id = {{{kind}}} AND {{user}} NOT IN ({banned})"


def lemmy(name, title, voting, votes, value, banning, lifting, banned, closed):
    transactions = {text: weight for kind in ("post", "comment") for text, weight in voting(kind).items()}
    unvoting = "".join(f"DELETE FROM {kind}_{votes} WHERE person_id = {{user}};" for kind in ("post", "comment"))
    transactions |= {
        "UPDATE post SET removed = NOT removed WHERE id = {post}": 12,
        "UPDATE post SET deleted = true WHERE id = {post}; UPDATE post SET deleted = false WHERE id = {post}": 5,
        "UPDATE comment SET deleted = NOT deleted WHERE id = {comment}": 8,
        "UPDATE post SET community_id = {venue} WHERE id = {post}": 10,
        f"UPDATE community SET visibility = '{closed}' WHERE id = {{venue}}": 1,
        "UPDATE community SET visibility = 'Public' WHERE id = {venue}": 2,
        "DELETE FROM post WHERE id = {post} AND id % 3 = 0": 3,
        "DELETE FROM person WHERE id = {user} AND id > 70;INSERT INTO person VALUES ({user}) ON CONFLICT DO NOTHING": 3,
        banning: 2,
        # A lifting does not bring votes back, so the site drops them too.
        f"DO $$ BEGIN IF {{user}} IN ({banned}) THEN {unvoting} {lifting}; END IF; END $$": 12,
    }
    tally = (
        f"(SELECT count(*) FILTER (WHERE {value}), count(*) FILTER (WHERE NOT {value}) FROM {{0}}_{votes} v"
        f" WHERE v.{{0}}_id = {{1}}.id AND person_id <> {{1}}.creator_id AND person_id NOT IN ({banned})) AS tally"
    )
    truth = f"""
        SELECT 'post:' || p.id, c.id, visibility <> 'Public', p.removed OR p.deleted, tally.*
        FROM post p JOIN community c ON c.id = p.community_id, LATERAL {tally.format("post", "p")}
        UNION ALL SELECT 'comment:' || m.id, c.id, visibility <> 'Public', p.removed OR p.deleted OR m.deleted, tally.*
        FROM comment m JOIN post p ON p.id = m.post_id JOIN community c ON c.id = p.community_id,
        LATERAL {tally.format("comment", "m")}"""
    posting = (
        "INSERT INTO post (id, creator_id, community_id) VALUES ({new}, {user}, {venue});"
        "INSERT INTO comment (id, creator_id, post_id) VALUES ({new}, {venue}, {new})"
    )
    return from_recipe(name, title, posting, transactions, truth)


def rows_of_votes(table, item, user, value, allowed):
    """Transactions on a table in which each row is a vote."""
    own = f"{item}_id = {{{item}}} AND {user} = {{user}}"
    insert = f"INSERT INTO {table} ({item}_id, {user}, {value}) SELECT id, {{user}}, {{value}} {allowed}"
    upsert = f"{insert} ON CONFLICT ({item}_id, {user}) DO UPDATE SET {value} = excluded.{value}"
    delete, update = f"DELETE FROM {table} WHERE {own}", f"UPDATE {table} SET {value} = %s WHERE {own}"
    return {
        upsert: 250,
        delete: 60,
        f"{delete}; {insert}": 80,
        f"{update % -1}; {update % 1}": 50,
        f"{upsert}; {delete}": 20,
    }


def actions(kind):
    """Transactions on a table in which a row may hold a vote, among other things."""
    table, own = f"{kind}_actions", f"{kind}_id = {{{kind}}} AND person_id = {{user}}"
    insert = f"INSERT INTO {table} ({kind}_id, person_id, %s) SELECT id, {{user}}, %s {may_vote(kind, kind, BANNED_1)}"
    upsert = f"{insert} ON CONFLICT ({kind}_id, person_id) DO UPDATE SET %s"
    vote = upsert % ("voted_at, vote_is_upvote", "now(), {value} > 0", "voted_at = now(), vote_is_upvote = {value} > 0")
    unvote = f"UPDATE {table} SET voted_at = NULL, vote_is_upvote = NULL WHERE {own}"
    flip = f"UPDATE {table} SET vote_is_upvote = NOT vote_is_upvote WHERE {own}"
    save, delete = upsert % ("saved_at", "now()", "saved_at = now()"), f"DELETE FROM {table} WHERE {own}"
    return {vote: 220, unvote: 40, f"{unvote}; {vote}": 40, f"{flip}; {flip}; {flip}": 40, save: 90, delete: 30}


BANNED_0 = "SELECT id FROM person WHERE banned"
BANNED_1 = "SELECT person_id FROM instance_actions WHERE received_ban_at IS NOT NULL"
BANNED = "SELECT id FROM users WHERE banned"
SUSPENDED = "SELECT id FROM users WHERE suspended_till > now()"

LEMMY_0 = lemmy(
    "lemmy-0.19",
    "Lemmy 0.19",
    lambda kind: rows_of_votes(f"{kind}_like", kind, "person_id", "score", may_vote(kind, kind, BANNED_0)),
    "like",
    "score > 0",
    "UPDATE person SET banned = true WHERE id = {user} AND id <= 70",
    "UPDATE person SET banned = false WHERE id = {user}",
    BANNED_0,
    "LocalOnly",
)
LEMMY_1 = lemmy(
    "lemmy-1.0",
    "Lemmy 1.0",
    actions,
    "actions",
    "vote_is_upvote",
    "INSERT INTO instance_actions VALUES ({user}, 1, now()) ON CONFLICT DO NOTHING",
    "DELETE FROM instance_actions WHERE person_id = {user}",
    BANNED_1,
    "Private",
)

UNWRAPPED = replace(
    LEMMY_1,
    partitions=1,  # these records have no order but that of their arrival
    connector={
        "transforms": "unwrap",
        "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.unwrap.delete.tombstone.handling.mode": "rewrite",
    },
)

_POSTS = 'set = { type = "post" }\nhide_when = ["removed", "deleted_at"]'
SURROGATE = Layout(
    "surrogate",
    "",
    "".join(f"COPY {table} TO STDOUT WITH CSV HEADER \\g {table}.csv\n" for table in ("users", "posts", "votes")),
    'timezone = "America/New_York"\n'
    + "".join(
        f"[[source]]\n{place}\n{keys}\n"
        for table, keys in (("users", ""), ("posts", _POSTS), ("votes", ""))
        for place in (f'path = "{table}.csv"', f'topic = "site.public.{table}"')
    ),
    "INSERT INTO posts (id, author_id, forum_id) VALUES ({new}, {user}, {venue})",
    rows_of_votes("votes", "post", "user_id", "value", may_vote("posts", "post", BANNED))
    | {
        "UPDATE votes SET post_id = {comment} WHERE post_id = {post} AND user_id = {user} AND EXISTS (SELECT FROM posts"
        " WHERE id = {comment}) AND NOT EXISTS (SELECT FROM votes WHERE post_id = {comment} AND user_id = {user})": 10,
        "UPDATE posts SET removed = NOT removed WHERE id = {post}": 6,
        "UPDATE posts SET deleted_at = CASE WHEN {value} < 0 THEN now() END WHERE id = {post}": 6,
        "UPDATE posts SET forum_id = {venue}, private = {venue} = 1 WHERE id = {post}": 6,
        "DELETE FROM posts WHERE id = {post} AND id % 3 = 0": 2,
        "UPDATE users SET bio = 'new' WHERE id = {user}": 6,
        "UPDATE users SET banned = true WHERE id = {user}": 1,
        f"DELETE FROM votes WHERE user_id = {{user}} AND user_id IN ({BANNED});"
        "UPDATE users SET banned = false WHERE id = {user}": 6,
    },
    f"""SELECT p.id::text, forum_id, private, removed OR deleted_at IS NOT NULL,
        count(*) FILTER (WHERE value > 0), count(*) FILTER (WHERE value < 0) FROM posts p
        LEFT JOIN votes ON post_id = p.id AND user_id <> author_id AND user_id NOT IN ({BANNED}) GROUP BY p.id""",
    {"table.include.list": "public.(users|posts|votes)", "value.converter.schemas.enable": "true"},
)

_ACT = (
    "INSERT INTO post_actions (post_id, user_id, post_action_type_id) "
    f"SELECT id, {{user}}, %d {may_vote('posts', 'post', SUSPENDED)} "
    "ON CONFLICT (post_id, user_id, post_action_type_id) DO UPDATE SET deleted_at = NULL"
)
_OWN = "post_id = {post} AND user_id = {user}"
DISCOURSE = from_recipe(
    "discourse",
    "Discourse",
    "INSERT INTO topics (id, category_id) VALUES ({new}, {venue});"
    "INSERT INTO posts (id, user_id, topic_id, post_type) VALUES ({new}, {user}, {new}, 1 + ({new} % 5 = 0)::int * 3)",
    {
        _ACT % 2: 300,
        _ACT % 4: 50,
        f"UPDATE post_actions SET deleted_at = now() WHERE {_OWN} AND post_action_type_id = 2": 60,
        f"DELETE FROM post_actions WHERE {_OWN} AND post_action_type_id = 4": 30,
        f"DELETE FROM post_actions WHERE {_OWN}": 20,
        "UPDATE posts SET hidden = NOT hidden WHERE id = {post}": 5,
        "UPDATE topics SET category_id = {venue} WHERE id = {post}": 5,
        "UPDATE categories SET read_restricted = NOT read_restricted WHERE id = {venue}": 2,
        "UPDATE users SET suspended_till = now() + interval '1 day' WHERE id = {user}": 1,
    },
    f"""SELECT p.id::text, c.id, read_restricted OR post_type <> 1, hidden OR post_type <> 1, (
          SELECT count(*) FROM post_actions a WHERE post_id = p.id AND post_action_type_id = 2 AND a.deleted_at IS NULL
          AND a.user_id <> p.user_id AND a.user_id NOT IN ({SUSPENDED})), 0
        FROM posts p JOIN topics t ON t.id = p.topic_id JOIN categories c ON c.id = t.category_id""",
    signal="likes",
)
