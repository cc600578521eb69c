import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness import serving, wait_until
from tests.support import (
    PHONES,
    generated,
    stored_ledger,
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
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        page.on(
            "request", lambda request: "//127.0.0.1" in request.url or errors.append(request.url)
        )
        yield page
    assert errors == []


def test_labelling_from_the_review_list_with_markup_shown_as_text(page, address, nb):
    nb.learn(*generated(1000, labels=("<b>bold</b>", "plain")))
    nb.classify([MARKUP, "second text"], ["one", "two"])
    page.goto(f"{address}/?model={nb.model}")
    expect(page.locator("#review li")).to_have_count(2)
    expect(page.locator("#chart polyline")).to_be_attached()
    for part in ("#confusion", "#telling", "#review"):
        expect(page.locator(part)).to_contain_text("<b>bold</b>")
    page.locator("#review li", has_text=MARKUP).get_by_role("button", name="<b>bold</b>").click()
    expect(page.locator("#review li")).to_have_count(1)
    page.keyboard.press("2")
    wait_until(lambda: nb.stats().feedback.n == 2)
    ledger = stored_ledger(nb)
    assert (ledger["one"], ledger["two"]) == ((MARKUP, "<b>bold</b>"), ("second text", "plain"))

    page.fill("#try", f"plaina {MARKUP}")
    expect(page.locator(".marked")).to_have_text(f"plaina {MARKUP}")
    expect(page.locator(".marked mark").first).to_have_text("plaina")
    assert page.locator("main img").count() == 0
    assert page.evaluate("window.ran") is None


def test_the_empty_state_can_teach_the_first_text(page, address, nb):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{address}/?model={nb.model}")
    expect(page.locator("#welcome")).to_contain_text("nbstream learn")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.fill("#try", "my first text")
    page.fill("#verdict input", "first")
    page.keyboard.press("Enter")
    expect(page.locator("#welcome")).to_be_hidden()
    assert nb.stats().labels == {"first": 1}


def test_signing_in_with_the_token(page, cluster, nb):
    nb.learn(*PHONES)
    with serving(cluster.url, NBSTREAM_TOKEN="secret") as address:
        page.goto(address)
        page.fill("#token", "secret")
        page.keyboard.press("Enter")
        expect(page.locator("#tile-texts b")).to_have_text("2")
