import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness import Workers, serving, wait_until
from tests.support import (
    PHONES,
    generated,
)

MARKUP = '<img src=x onerror="window.ran=1">'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def new_page(browser):
    """Each page is another person's browser. None may fail, or ask another server for anything."""
    errors = []
    with ExitStack() as contexts:

        def make(**options):
            page = contexts.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", errors.append)
            page.on(
                "request",
                lambda request: "//127.0.0.1" in request.url or errors.append(request.url),
            )
            return page

        yield make
    assert errors == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def visit(page, address, nb):
    return lambda view, own=page: own.goto(f"{address}/?model={nb.model}#{view}")


@pytest.fixture
def waiting(nb):
    """A model with three texts to review, each of which is its own id."""
    nb.learn(*PHONES)
    nb.classify(["one", "two", "three"], ["one", "two", "three"])


def item(page, *, after=None):
    """The text under review, once the page takes a label for it."""
    if after:
        expect(page.locator("#review .text")).not_to_have_text(after)
    text = page.locator("#review .text").inner_text()
    page.wait_for_timeout(450)
    return text


def reviewed(nb):
    return {text.id: text.labels or text.label for text in nb.texts() if text.by}


def test_markup_stays_text(page, visit, nb):
    nb.learn(*generated(1000, labels=("<b>bold</b>", "plain")))
    nb.classify([MARKUP], ["one"], tags=[{"tag": MARKUP}])
    visit("overview")
    expect(page.locator("#chart polyline")).to_be_attached()
    for part in ("#confusion", "#telling", "#scores"):
        expect(page.locator(part)).to_contain_text("<b>bold</b>")
    page.fill("#try", f"plaina {MARKUP}")
    expect(page.locator(".marked")).to_have_text(f"plaina {MARKUP}")
    expect(page.locator(".marked mark").first).to_have_text("plaina")
    for view in ("review", "trends"):
        visit(view)
        expect(page.locator(f"#{view}")).to_contain_text(MARKUP)
    assert (page.locator("main img").count(), page.evaluate("window.ran")) == (0, None)


@pytest.mark.usefixtures("waiting")
def test_a_double_click_labels_one_text_and_undo_takes_it_back(page, visit, nb):
    visit("review")
    page.fill("#moderator", "mod-1")
    first = item(page)
    page.locator("#review [data-label=bad]").dblclick(delay=80)
    item(page, after=first)
    assert (reviewed(nb), nb.texts([first])[0].by) == ({first: "bad"}, "mod-1")
    page.keyboard.press("u")
    expect(page.locator("#review .text")).to_have_text(first)
    assert reviewed(nb) == {}
    item(page)
    page.keyboard.press("2")
    wait_until(lambda: reviewed(nb) == {first: "good"})


@pytest.mark.usefixtures("waiting")
def test_typing_a_label_survives_new_texts_and_a_part_of_a_name_makes_none(page, visit, nb):
    visit("review")
    first = item(page)
    page.locator("#review input").press_sequentially("go")
    nb.classify(["four"], ["four"])
    nb.learn(["meh"], ["neutral"])
    page.wait_for_timeout(1500)
    page.keyboard.press("Enter")
    page.keyboard.type("od")
    assert reviewed(nb) == {}
    page.keyboard.press("Enter")
    item(page, after=first)
    assert reviewed(nb) == {first: "good"}


@pytest.mark.usefixtures("waiting")
def test_keys_reach_only_the_text_in_sight(page, visit, nb):
    visit("review")
    first = item(page)
    visit("overview")
    page.fill("#try", "love")
    page.locator("#verdict .marked").click()
    for key in ("Enter", "Enter", "1"):
        page.keyboard.press(key)
    visit("review")
    page.evaluate("document.body.style.paddingBottom = '3000px'; scrollTo(0, 2000)")
    page.keyboard.press("1")
    page.evaluate("scrollTo(0, 0)")
    page.route("**/learn", lambda route: route.abort())
    page.keyboard.press("1")
    expect(page.locator("#reviewed")).to_contain_text("did not go through")
    assert (item(page), reviewed(nb)) == (first, {})
    page.unroute("**/learn")
    page.keyboard.press("2")
    wait_until(lambda: reviewed(nb) == {first: "good"})


def test_keys_are_stable(page, visit, nb):
    nb.learn(["no", "yes", "maybe"], [0, 1, "unsure"])
    nb.classify(["one", "two"], ["one", "two"])
    visit("review")
    first = item(page)
    nb.learn(["new"], ["added"])
    page.wait_for_timeout(1500)
    page.keyboard.press("1")
    second = item(page, after=first)
    expect(page.locator("#review [data-label=added] kbd")).to_have_text("3")
    page.keyboard.press("2")
    wait_until(lambda: reviewed(nb) == {first: "1", second: "unsure"})


@pytest.mark.usefixtures("waiting")
def test_moderators_get_their_own_texts_and_hear_of_a_conflict(page, new_page, visit, nb):
    visit("review")
    first = item(page)
    visit("review", other := new_page())
    assert item(other) != first
    nb.learn([None], ["good"], [first], by="ann")
    page.keyboard.press("1")
    expect(page.locator("#reviewed")).to_contain_text("Ann has given")
    assert reviewed(nb) == {first: "good"}


@pytest.mark.usefixtures("waiting")
@pytest.mark.parametrize("change", ["deleted", "edited"])
def test_a_text_that_changed_on_screen_is_not_learned(page, visit, nb, change):
    visit("review")
    first = item(page)
    nb.forget([first]) if change == "deleted" else nb.classify(["other words"], [first])
    page.keyboard.press("1")
    expect(page.locator("#reviewed")).to_contain_text("Not saved")
    assert reviewed(nb) == {}


def test_review_offers_every_unsure_text_and_none_that_has_its_label(page, visit, nb):
    nb.learn(*PHONES)
    texts = [f"post {number}" for number in range(300)]
    nb.classify(texts, texts)
    assert len(nb.review(300)) == 300
    nb.learn([None] * 299, ["good", "bad"] * 149 + ["bad"], texts[:299])
    nb.classify(texts[:5], texts[:5])
    visit("review")
    assert item(page) == "post 299"
    page.keyboard.press("s")
    expect(page.locator("#review")).to_contain_text("Nothing to review")


def test_several_labels_a_text(page, visit, nb):
    nb.learn(["idiot", "pills", "hello"], [["insult"], ["spam"], []])
    nb.classify(["unheard"], ["one"])
    visit("review")
    item(page)
    for key in ("1", "2", "Enter"):
        page.keyboard.press(key)
    wait_until(lambda: reviewed(nb) == {"one": ["insult", "spam"]})


def test_try_a_text_teaches_only_what_is_in_the_box_and_says_so(page, visit, nb):
    nb.learn(*PHONES)
    visit("overview")
    page.fill("#try", "first")
    page.locator("#verdict [data-label=bad]").click()
    expect(page.locator("#taught")).to_contain_text("Learned as bad")
    page.locator("#taught button").click()
    wait_until(lambda: nb.stats().texts == 2)
    page.route("**/classify*", lambda route: route.abort())
    page.fill("#try", "second")
    expect(page.locator("#alert")).to_contain_text("does not answer")
    assert page.locator("#verdict button").count() == 0


@pytest.mark.parametrize(
    ("labels", "width"),
    [
        ([f"topic{a}{b}" for a in "abcdefg" for b in "abcdefghijk"], 1280),
        (list("甲乙丙丁戊己庚辛壬癸"), 1280),
        (["red", "blue"], 360),
    ],
)
def test_every_view_fits(new_page, visit, nb, labels, width):
    page = new_page(viewport={"width": width, "height": 740}, has_touch=True)
    (texts, given) = generated(3000, labels=labels)
    nb.learn(texts, given)
    nb.classify([texts[given.index(max(given))], "w1"], [1, 2])
    for view, part in (
        ("overview", ".chip"),
        ("trends", "#trends svg"),
        ("thresholds", "#curve svg"),
        ("texts", "#texts li"),
        ("review", "#review .text"),
    ):
        visit(view, page)
        expect(page.locator(part).first).to_be_visible()
        across, down, is_cut = page.evaluate(
            "[document.documentElement.scrollWidth, document.documentElement.scrollHeight,"
            " [...document.querySelectorAll('.scroll')].some((box) => box.scrollWidth > box.clientWidth)]"
        )
        assert (across, is_cut) == (width, False)
        assert down < (3000 if view == "overview" else 4500)
    if (first := item(page)) == "w1":
        page.get_by_role("button", name="Skip").tap()
        item(page, after=first)
    page.locator("#review button.primary").tap()
    wait_until(lambda: reviewed(nb) == {"1": max(given)})


def test_an_input_method_and_a_phones_keyboard(page, visit, nb):
    nb.learn(["真好", "太差"], ["好评", "差评"])
    nb.classify(["一般"], ["one"])
    visit("review")
    item(page)
    page.locator("#review input").focus()
    keyboard = page.context.new_cdp_session(page)
    keyboard.send(
        "Input.imeSetComposition", {"text": "好评", "selectionStart": 2, "selectionEnd": 2}
    )
    page.keyboard.press("Enter")
    page.wait_for_timeout(300)
    assert reviewed(nb) == {}
    keyboard.send("Input.insertText", {"text": "差评"})
    # A phone's key does only this.
    page.evaluate("document.querySelector('#review form').requestSubmit()")
    wait_until(lambda: reviewed(nb) == {"one": "差评"})


def test_setting_a_threshold_and_correcting_a_suspect(page, visit, nb):
    nb.learn(*generated(600))
    nb.learn(["reda redb redc", "greena greenb"], ["blue", "red"], ["wrong", "worse"])
    visit("thresholds")
    expect(page.locator("#curve svg")).to_be_visible()
    page.locator("#curve svg").click()
    page.get_by_role("button", name="Set").click()
    expect(page.locator("#targets")).to_contain_text("blue")
    assert nb.thresholds().labels["blue"].target > 0.95
    visit("texts")
    wrong, worse = (
        page.locator("#texts li", has_text=text) for text in ("reda redb redc", "greena greenb")
    )
    wrong.get_by_role("button", name="Correct").click()
    wrong.locator("[data-label=red]").click()
    expect(wrong).to_contain_text("Now red")
    for name in ("Forget", "Forget it"):
        worse.first.get_by_role("button", name=name).click()
    expect(worse.first).to_contain_text("Forgotten")
    assert [text.label for text in nb.texts(["wrong", "worse"])] == ["red"]


def test_trouble_shows_and_clears(page, server, alone):
    alert = expect(page.locator("#alert"))
    with serving(server.url) as address:
        page.goto(address)
        alert.to_contain_text("No worker")
        with Workers(server.url, 1):
            alert.to_be_hidden()
            server.kill()
            alert.to_contain_text(
                "Cannot reach Redis. The figures below are out of date.", timeout=5000
            )
            expect(page.locator("#status")).to_have_text("stale")
            server.start()
            alert.to_be_hidden()
            server.process.suspend()
            expect(page.locator("#status")).to_have_text("stale", timeout=5000)
            server.process.resume()
            alone.push([{"id": "unknown", "label": "x"}])
            alert.to_contain_text("1 row failed")
            server.redis.config_set("maxmemory", server.redis.info()["used_memory"] * 11 // 10)
            alert.to_contain_text("Redis is full")


def test_telling_words_follow_the_model(page, visit, nb, tmp_path):
    nb.using("other").learn(["splendid", "dreadful"], ["good", "bad"])
    nb.using("other").export_file(tmp_path / "other.gz")
    nb.learn(*PHONES)
    visit("overview")
    expect(page.locator("#telling")).to_contain_text("love")
    nb.import_file(tmp_path / "other.gz", replace=True)
    expect(page.locator("#telling")).to_contain_text("splendid")
    nb.forget(label="good")
    expect(page.locator("#telling")).not_to_contain_text("splendid")


def test_the_address_names_the_model(page, address, nb):
    page.goto(address)
    expect(page.locator("#welcome")).to_contain_text("nbstream learn")
    nb.learn(*PHONES)
    expect(page).to_have_url(f"{address}/?model={nb.model}")
    page.goto(f"{address}/?model=mistyped")
    expect(page.locator("#welcome")).to_contain_text("no model named “mistyped”")
    page.fill("#try", "my first text")
    page.fill("#verdict input", "first")
    page.get_by_role("button", name="Add the new label").click()
    expect(page.locator("#welcome")).to_be_hidden()
    assert nb.using("mistyped").stats().labels == {"first": 1}


def test_the_api_is_described_offline(page, address):
    page.goto(f"{address}/docs")
    expect(page.locator("#routes")).to_contain_text("POST /v1/models/{model}/learn")


def test_signing_in_with_the_token(page, cluster, nb):
    nb.learn(*PHONES)
    with serving(cluster.url, NBSTREAM_TOKEN="sécret密") as address:
        page.goto(address)
        for token in ("wrong’密", "sécret密"):
            page.fill("#token", token)
            page.keyboard.press("Enter")
            expect(page.locator("#refused")).to_be_visible(visible=token != "sécret密")
        expect(page.locator("#tile-texts b")).to_have_text("2")


def test_the_live_demo(page, embedded):
    with embedded.start(
        "demo", "--live", "--port", 0, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    ) as demo:
        try:
            address = next(
                found[0] for line in demo.stderr if (found := re.search(r"http://[\d.:]+", line))
            )
            page.goto(f"{address}/#trends")
            expect(page.locator("#trends polyline")).to_have_count(2)
        finally:
            demo.terminate()
    assert demo.returncode == 0
