"""Who is let in."""

import base64

import psutil

TOKEN, READ_TOKEN = "a-token-that-may-write", "a-token-that-may-read"


def test_by_default_only_this_machine_and_this_origin_are_served(site, serve, vote):
    web = serve()
    assert {each.laddr.ip for each in psutil.Process(web.pid).net_connections() if each.status == "LISTEN"} == {
        "127.0.0.1"
    }
    foreign = [
        {"Host": "elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"},
    ]
    for headers in foreign:
        assert web.ask("/v1/rankings", **headers)[0] == web.ask("/v1/events", vote("refused"), **headers)[0] == 403
    assert web.ask("/v1/events", vote("taken"), Origin=web.url, Sec_Fetch_Site="same-origin")[0] == 200
    assert web.ask("/v1/rankings", Host="localhost:1234")[0] == web.ask("/v1/rankings", Host="[::1]:1234")[0] == 200
    assert [event["item"] for event in site.read("votes")] == ["taken"]


def test_a_named_proxy_is_served(serve, vote):
    web = serve("--allowed-hosts", "lists.example")
    assert web.ask("/v1/rankings", Host="lists.example")[0] == 200
    assert web.ask("/v1/events", vote(), Origin="https://lists.example")[0] == 200
    assert web.ask("/v1/rankings", Host="other.example")[0] == 403


def test_unsafe_or_impossible_settings_are_refused_in_one_line(site, serve):
    for flags, status, word in [
        (["--host", "0.0.0.0"], 2, "token"),
        (["--token", "short"], 2, "16"),
        (["--token", TOKEN, "--read-token", TOKEN], 2, "different"),
        (["--item-url", "javascript:{item}"], 2, "web address"),
        (["--port", str(serve().port)], 1, "--port"),
    ]:
        run = site.run("serve", *flags, status=status)
        assert (word in run.stderr, run.stderr.count("\n")) == (True, 1), run.stderr


def test_tokens_guard_everything_but_the_probes(serve, vote):
    web = serve("--token", TOKEN, "--read-token", READ_TOKEN)
    for path in ("/", "/openapi.json", "/v1/rankings", "/v1/stream", "/v1/status", "/static/app.js"):
        assert web.ask(path)[0] == 401
    for wrong in ("Bearer", f"Bearer {TOKEN}x", "Basic x", "Basic é", TOKEN):
        assert web.ask("/v1/rankings", Authorization=wrong)[0] == 401
    browser = "Basic " + base64.b64encode(f"anyone:{READ_TOKEN}".encode()).decode()
    assert web.ask("/v1/rankings", Authorization=browser, Host="lists.example")[0] == 200
    assert web.ask("/v1/scores", {"items": [42]}, Authorization=browser) == (200, {"items": []})
    assert web.ask("/v1/events", vote(), Authorization=browser)[0] == 403
    assert web.ask("/v1/events", vote(), Authorization=f"Bearer {TOKEN}")[0] == 200
    assert web.ask("/v1/events", vote(), Authorization=f"Bearer {TOKEN}", Origin="http://elsewhere.example")[0] == 403
    assert web.ask("/healthz")[0] == web.ask("/readyz")[0] == 200
    assert TOKEN not in web.log.read_text()
