"""The dashboard in Chromium."""

import time

from playwright.sync_api import expect

from tests.records import outcome, prediction, ranking, score

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_posted_vote_changes_the_open_page_and_markup_stays_text(site, serve, page, vote, record_property):
    site.start()
    web = serve()
    page.goto(web.url)
    expect(page.get_by_text("No events yet")).to_be_visible()
    assert web.ask("/v1/events", [vote(MARKUP, user, venue=MARKUP) for user in range(5)])[0] == 200
    expect(page.locator("a.item")).to_have_text([MARKUP])
    expect(page.locator("#state")).to_have_text("Live")

    score, start = page.locator("td.score").inner_text(), time.monotonic()
    assert web.ask("/v1/events", vote(MARKUP, "a doubter", value=-1))[0] == 200
    page.wait_for_selector(f"td.score:not(:text-is('{score}'))")
    record_property("seconds from the vote to the page", time.monotonic() - start)

    page.get_by_label("venue").select_option(MARKUP)
    expect(page.locator("h1")).to_have_text(f"Rising in {MARKUP}")
    page.locator("a.item").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.get_by_text("First prediction")).to_be_visible()
    expect(page.get_by_text("Starting point")).to_be_visible()
    assert page.locator("main img").count() == 0
    web.ask("/v1/events", {"type": "delete", "item": MARKUP, "ts": time.time()})
    expect(page.get_by_text("Withdrawn", exact=True)).to_be_visible()


def test_the_keyboard_keeps_its_place_while_the_list_moves_and_can_pause_it(serve, emit, page):
    emit(prediction("a"), prediction(".."), ranking("a", "..", "old"))
    page.goto(serve().url)
    expect(page.locator("a.item")).to_have_count(3)
    page.get_by_role("link", name="a", exact=True).focus()
    page.keyboard.press("Tab")
    emit(ranking("..", "old", "a"))
    expect(page.locator("a.item")).to_have_text(["..", "old", "a"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("First prediction")).to_be_visible()
    expect(page.locator("h1")).to_have_text("..")
    page.go_back()
    expect(page.locator("a.item")).to_have_count(3)

    page.get_by_role("button", name="Pause").press("Enter")
    emit(ranking("a"))
    page.wait_for_timeout(1000)
    expect(page.locator("a.item")).to_have_count(3)
    page.get_by_role("button", name="Resume").press("Enter")
    expect(page.locator("a.item")).to_have_text(["a"])


def test_every_page_fits_a_phone(serve, emit, page):
    long = "w" * 512
    emit(
        prediction(long, venue=long),
        score(long, venue=long, headline=long[:200]),
        ranking(long),
        ranking(long, venue=long),
    )
    emit(prediction(long[1:], venue=long), outcome(long[1:]))
    web = serve("--item-url", "https://example.com/p/{item}")
    page.set_viewport_size({"width": 360, "height": 740})
    for place, text in {
        "": "As of",
        f"?venue={long}": "Rising in",
        f"item?id={long}": "Starting point",
        "search?q=w": "Chance of popular",
        "results": "Just settled",
        "voters": "No voter has a profile yet",
        "pipeline": "Services",
    }.items():
        page.goto(f"{web.url}/#/{place}")
        expect(page.get_by_text(text)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place


def test_the_page_warns_while_its_list_is_stale_and_recovers(serve, emit, page):
    emit(ranking("a"))
    web = serve()
    page.goto(web.url)
    expect(page.get_by_role("alert")).to_contain_text("No worker is running")
    web.kill()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(page.locator("a.item")).to_have_text(["a"])
    emit(ranking("b"))
    web.start()
    expect(page.locator("a.item")).to_have_text(["b"])


def test_a_page_on_another_origin_can_link_here_but_neither_write_nor_read(site, serve, browser, vote):
    web, other, page = serve(), serve(), browser.new_page()
    web.ask("/v1/events", vote("ours"))
    page.goto(f"{other.url}/healthz")
    attempts = """async ([url, vote]) => {
        const body = JSON.stringify(vote), headers = {"Content-Type": "application/json"};
        const tries = await Promise.allSettled([
            fetch(`${url}/v1/rankings`),
            fetch(`${url}/v1/events`, {method: "POST", body, headers}),
            fetch(`${url}/v1/events`, {method: "POST", body, headers, mode: "no-cors"}),
        ]);
        return tries.map((each) => each.status);
    }"""
    assert page.evaluate(attempts, [web.url, vote("theirs")]) == ["rejected"] * 3
    assert [event["item"] for event in site.read("votes")] == ["ours"]
    assert page.evaluate("async () => (await fetch('/v1/rankings')).status") == 200
    page.evaluate("(url) => { location = url }", web.url)
    expect(page.locator("h1")).to_have_text("Rising now")
