import pytest

from streamproc.store.layout import FORMAT
from tests.integration.formats.fixtures import RULES, array_types, produce, read
from tests.integration.results import Results


def test_the_stored_arrays_have_not_changed_without_a_new_format():
    assert array_types() == read(FORMAT)["types"]


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_state_of_each_format_is_continued_whole(deploy, redis_server, number):
    fixture = read(number)
    site, log = deploy(name=fixture["name"], **RULES), fixture["log"]
    site.create_topics(votes=8)
    produce(site, log[: fixture["sent"]])
    with redis_server.client() as client:
        for command in fixture["commands"]:
            client.execute_command(*command)
    produce(site, log[fixture["sent"] :])
    site.start()

    live = site.results()
    assert {record["id"] for record in fixture["published"]}.isdisjoint(live.by_id), "It began again"
    whole = Results(fixture["published"] + live.records, live.profiles.values(), [])
    whole.assert_same(site.replay(log))
    assert live.status.events == len(log)


def test_a_state_of_a_later_format_is_refused(site, redis_server):
    redis_server.call("SET", f"{{{site.name}}}:meta", f'{{"format": {FORMAT + 1}}}')
    assert "Use a newer release" in site.run("run", status=1).stderr
