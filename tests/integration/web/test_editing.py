"""An editor's ordinary jobs in the dashboard, in Chromium."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from deploy.local import Kafka, Redis
from tests.records import ended, like_score, outcome, prediction, ranking, score


def stat(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator("b")


def test_the_row_and_the_page_show_the_current_tally_and_score(site, serve, page, vote):
    site.start()
    web = serve()

    def current(down):
        found = site.wait(
            lambda: [s for s in web.ask("/v1/scores", {"items": [42]})[1]["items"] if s["down"] == down], "a score"
        )
        return f"{found[0]['score']:+.2f}".replace("-", "\u2212")

    web.ask("/v1/events", [vote(user=user, value=1 if user < 4 else -1) for user in range(5)])
    page.goto(web.url)
    expect(page.locator("td.count")).to_have_text("+4 \u22121")
    web.ask("/v1/events", [vote(user=user, value=-1) for user in range(5, 9)])
    expect(page.locator("td.count")).to_have_text("+4 \u22125")
    expect(page.locator("td.score")).to_have_text(current(down=5))
    page.locator("a.item").click()
    expect(stat(page, "Votes")).to_have_text("+4 \u22125")
    expect(page.get_by_text("Together they make")).to_contain_text(current(down=5))
    web.ask("/v1/events", [{"type": "ban", "user": user, "ts": time.time()} for user in range(4, 9)])
    expect(stat(page, "Votes")).to_have_text("+4 \u22120")
    expect(stat(page, "Expected popularity")).to_have_text(current(down=0))
    expect(page.get_by_text("4 of the 5 voters")).to_be_visible()


def test_a_post_is_found_by_id_or_headline_and_links_to_the_site(serve, emit, page):
    headline = "<b>Harbour</b> bridge reopens"
    emit(score("a/1", headline=headline), score("b/2", headline="Market hours", up=0), ranking("a/1"))
    page.goto(serve("--item-url", "https://example.com/p/{item}").url)
    expect(page.locator("a.item")).to_have_text([headline])
    expect(page.get_by_label("Open a/1 on the site")).to_have_attribute("href", "https://example.com/p/a%2F1")
    for words, found in {"b/2": ["Market hours"], "nothing like it": [], "BRIDGE harbour": [headline]}.items():
        page.get_by_role("searchbox").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text(words)
        expect(page.locator("a.item")).to_have_text(found)
    page.locator("a.item").click()
    expect(page.locator("h1")).to_have_text(headline)


def test_an_ended_item_shows_its_ending_beside_its_forecast_and_a_hidden_one_says_so(serve, emit, page):
    emit(prediction("over", score=0.25), outcome("over"), ended("over", up=9, down=3), score("shy", unlisted="hidden"))
    web = serve()
    page.goto(f"{web.url}/#/item?id=over")
    for label, value in {"Final votes": "+9 \u22123", "Final popularity": "+0.50", "First forecast": "+0.25"}.items():
        expect(stat(page, label)).to_have_text(value)
    page.goto(f"{web.url}/#/item?id=shy")
    expect(page.get_by_text("It is hidden")).to_be_visible()
    page.goto(f"{web.url}/#/item?id=typo")
    expect(page.get_by_text("No item is known by this id")).to_be_visible()


def test_choices_and_the_scroll_position_stay(serve, emit, page):
    items = [f"n{number}" for number in range(80)]
    for signal, record in {"votes": score, "likes": like_score}.items():
        emit(*(record(item, venue="news", category=("posts", "links")[at % 2]) for at, item in enumerate(items)))
        emit(*(ranking(*items, signal=signal, **where) for where in ({}, {"venue": "news"}, {"category": "posts"})))
    emit(ranking("other", venue="sport"))
    page.goto(serve().url)

    def expect_choices(signal, venue, category, rows):
        expect(page.locator(".segments [aria-current=true]")).to_have_text(signal)
        expect(page.get_by_label("venue")).to_have_value(venue)
        expect(page.get_by_label("category")).to_have_value(category)
        expect(page.locator("a.item")).to_have_count(rows)

    page.get_by_label("venue").focus()
    for venue, rows in (("news", 80), ("sport", 1)):
        page.get_by_label("venue").select_option(venue)
        expect_choices("Votes", venue, "", rows)
    page.go_back()
    expect_choices("Votes", "news", "", 80)
    page.get_by_label("category").select_option("posts")
    expect_choices("Votes", "news", "posts", 40)
    page.get_by_role("link", name="Likes").click()
    expect_choices("Likes", "news", "posts", 40)

    row = page.get_by_role("link", name="n60", exact=True)
    row.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 300
    for back in (page.go_back, page.locator("a.back").click, page.locator("#tabs").get_by_text("Live list").click):
        row.click()
        expect(page.locator("h1")).to_have_text("n60")
        back()
        expect_choices("Likes", "news", "posts", 40)
        assert page.evaluate("scrollY") == scrolled
    page.go_back()
    expect(page.locator("h1")).to_have_text("n60")


def test_rows_can_be_told_apart_and_columns_are_labelled_at_any_width(serve, emit, page):
    items = [f"discourse-topic-{number}" for number in range(104821, 104826)]
    emit(*(score(item, venue="site-feedback-and-announcements") for item in items), ranking(*items))
    page.goto(serve("--item-url", "https://example.com/t/{item}").url)
    is_whole = """(element) => {
        const text = new Range(), cell = element.closest("td, th").getBoundingClientRect();
        text.selectNodeContents(element);
        const { left, right, width } = text.getBoundingClientRect();
        const clipped = element.scrollWidth > element.clientWidth;
        return width > 0 && left >= cell.left - 1 && right <= cell.right + 1 && !clipped;
    }"""
    for width in (360, 800, 1100, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("a.item")).to_have_text(items)
        titles = [page.locator("th", has_text=title) for title in ("Item", "Votes", "range", "Forecast", "Chance")]
        assert [each.evaluate(is_whole) for each in [*page.locator("a.item").all(), *titles]] == [True] * 10, width


def test_a_row_stays_under_the_pointer(serve, emit, page):
    emit(score("a"), score("b"), score("c"), ranking("a", "b", "c"))
    page.goto(serve().url)
    page.get_by_role("link", name="b", exact=True).hover()
    emit(score("b", 2, up=77), ranking("new", "c", "b"))
    expect(page.locator("tbody tr").nth(1)).to_contain_text("+77")
    expect(page.locator("tr.gone a.item")).to_have_text(["a"])
    expect(page.locator("a.item")).to_have_text(["a", "b", "c"])
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("b")
    page.go_back()
    page.get_by_role("link", name="c", exact=True).hover()
    emit(ranking("c"))
    expect(page.locator("tr.gone")).to_have_count(2)
    page.locator("h1").hover()
    expect(page.locator("a.item")).to_have_text(["c"])


def test_each_model_has_its_own_unit_and_a_site_with_only_likes_opens_on_them(serve, emit, page):
    emit(like_score("a"), ranking("a", signal="likes"))
    web = serve()
    page.goto(web.url)
    expect(page.locator("td.count")).to_have_text("2 likes")
    page.locator("a.item").click()
    expect(page.get_by_text("Together they make the forecast of 3.5 likes")).to_be_visible()
    page.goto(f"{web.url}/#/results")
    expect(page.locator(".segments [aria-current=true]")).to_have_text("Likes")

    by_net = ranking("a", model="net")
    by_net.items[0].score = 107.2
    emit(score("a"), by_net)
    page.goto(f"{web.url}/#/?signal=votes")
    expect(page.locator(".list .score")).to_have_text(["Net votes", "+107"])
    expect(page.get_by_label("The list")).not_to_contain_text("\u22121 (all down)")
    expect(page.locator(".scale")).to_have_count(0)


def test_track_record_opens_with_a_verdict(serve, emit, page):
    emit(
        *(prediction(str(n), score=n / 200, count=n % 7) for n in range(150)),
        *(outcome(str(n), n / 150) for n in range(150)),
    )
    page.goto(f"{serve().url}/#/results")
    expect(page.locator(".heading + *")).to_have_text(re.compile(r"^On votes, the forecast beats .* ± [\d.]+ points"))


def test_one_mistake_is_one_row_and_rejections_over_http_count_too(site, serve, page, vote):
    site.start()
    web = serve()
    site.produce(json.dumps(vote(user="u" * length)).replace("}", ",}").encode() for length in range(1, 61))
    assert web.ask("/v1/events", [vote(value=2)] * 3)[0] == 422
    page.goto(f"{web.url}/#/pipeline")
    rows = [re.compile("trailing comma.*Kafka60$"), re.compile("value.*HTTP3$")]
    expect(page.locator("tbody tr")).to_have_text(rows)
    expect(stat(page, "Rejected")).to_have_text("63")


@pytest.fixture
def services(tmp_path):
    with Kafka(tmp_path / "kafka") as kafka, Redis(tmp_path / "redis") as redis:
        yield {"Redis": redis, "Kafka": kafka}


def test_an_outage_is_named_and_leaves_a_gap_in_the_charts(services, deploy, serve, page):
    site = deploy(services["Kafka"].address, redis=services["Redis"].url)
    site.start()
    page.goto(f"{serve(of=site).url}/#/pipeline")
    for title, service in services.items():
        expect(page.locator("#state")).to_have_text("Live")
        expect(stat(page, "Events a second")).to_have_text("0")
        curves = page.locator("path.curve").count()
        service.kill()
        expect(page.get_by_role("alert")).to_contain_text(f"{title} at")
        expect(page.locator("main li")).to_have_text([re.compile(f"^{title} at")])
        for label in ("Events a second", "Waiting"):
            expect(stat(page, label)).to_have_text("\u2013")
        service.start()
        expect(page.locator("path.curve").nth(curves + 1)).to_be_attached()
