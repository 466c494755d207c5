"""The page in Chromium."""

import shutil
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from neurjudge.corpus.fictional import SAMPLE_FACT
from neurjudge.runtime.indexing import index_cases
from neurjudge.web.access import KEY_VARIABLE, Access
from neurjudge.web.app import create_app
from neurjudge.web.intake import Limits
from tests.processes import free_port, wait_for
from tests.support import NO_CASE, DirectBackend, record, write_cases

pytestmark = pytest.mark.slow
MARKUP = '<img src="x" onerror="document.title=1"><b>条文</b>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def backend(model_folder):
    return DirectBackend(model_folder, {264: MARKUP})


@contextmanager
def opened(browser, backend, path="", width=1200):
    """Also checks that the page raises no error and asks for nothing elsewhere."""
    port, requests, errors = free_port(), [], []
    app = create_app(backend, Access.from_environment(), Limits())
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="error"))
    threading.Thread(target=server.run, daemon=True).start()
    wait_for(lambda: server.started)
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    try:
        page.goto(f"http://127.0.0.1:{port}/{path}")
        yield page
    finally:
        page.close()
        server.should_exit = True
    assert not errors and all(url.startswith((f"http://127.0.0.1:{port}/", "data:")) for url in requests)


def test_by_keyboard_from_a_fact_to_a_what_if(browser, backend):
    with opened(browser, backend) as page:
        expect(page.locator(".advice")).to_contain_text("专业人员核对")
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.insert_text(SAMPLE_FACT)
        page.keyboard.press("Control+Enter")
        expect(page.locator("#result")).to_be_focused()
        expect(page.locator("#charges li").first).to_contain_text("盗窃")
        expect(page.locator("#statute")).to_have_text(MARKUP)
        assert page.locator("#result img, #result b").count() == 0
        assert page.locator("#charges .track span").first.bounding_box()["width"] > 50

        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowDown")
        expect(page.locator("#assumed")).to_be_visible()
        page.select_option("#if-charge", "抢劫")
        expect(page.locator("#articles li").first).to_contain_text("第263条")
        expect(page.locator("#source")).to_contain_text("不是法条原文")

        page.fill("#fact", "另一个案件")
        expect(page.locator("#result")).to_be_hidden()
        expect(page.locator("#if-charge")).to_have_value("")


def test_evidence_similar_cases_and_abstaining(browser, model_folder, tmp_path):
    decided = write_cases(tmp_path / "decided.jsonl", [record(SAMPLE_FACT + MARKUP, months=15)])
    index_cases(str(model_folder), str(decided), str(tmp_path / "index"))
    backend, fact = DirectBackend(model_folder, index=tmp_path / "index"), f"𠮷<b>，{SAMPLE_FACT}"
    with opened(browser, backend, width=340) as page:
        page.fill("#fact", fact)
        page.click("#judge")
        expect(page.locator("#interval")).to_contain_text("80%区间")
        marks = [clause.text for clause in backend.model.predict(fact, evidence=True)[0].evidence]
        expect(page.locator("#marked mark")).to_have_text(marks)
        expect(page.locator("#marked")).to_have_text(fact)
        page.click("#precedents summary")
        expect(page.locator("#precedents summary")).to_contain_text("盗窃 · 第264条 · 1年3个月")
        expect(page.locator("#precedents p")).to_have_text(SAMPLE_FACT + MARKUP)
        assert page.locator("main img, main b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340

        page.fill("#fact", NO_CASE)
        expect(page.locator("#evidence")).to_be_hidden()
        expect(page.locator("#similar")).to_be_hidden()
        page.click("#judge")
        expect(page.locator("#result.abstains #notes")).to_contain_text("不作判断")


def test_on_a_phone_and_in_english(browser, backend):
    with opened(browser, backend, width=340) as page:
        page.fill("#fact", SAMPLE_FACT * 9)
        page.click("#judge")
        expect(page.locator("#notes")).to_contain_text("前160个")
        page.click("#language")
        expect(page.locator("#notes")).to_contain_text("first 160")
        expect(page.locator(".advice")).to_contain_text("professional to check")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340

        page.click("#example")
        assert page.input_value("#fact").startswith("2016年5月12日")
        page.keyboard.press("Control+z")
        assert page.input_value("#fact") == SAMPLE_FACT * 9


def test_the_page_asks_for_the_key_and_explains_trouble(browser, backend, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a-key-made-for-this-test")
    with opened(browser, backend) as page:
        page.fill("#key", "a-key-made-for-this-test")
        page.keyboard.press("Enter")
        expect(page.locator("#unlock")).to_be_hidden()
        page.click("#judge")
        expect(page.locator("#problem")).to_contain_text("请先填写")
        backend.busy = True
        page.fill("#fact", SAMPLE_FACT)
        page.click("#judge")
        expect(page.locator("#problem")).to_contain_text("繁忙")
        backend.busy = False
        page.click("#judge")
        expect(page.locator("#result")).to_be_visible()


def test_the_api_docs_work_offline(browser, backend):
    with opened(browser, backend, "docs") as page:
        page.click("text=Judge cases")
        expect(page.locator(".opblock-body")).to_contain_text(SAMPLE_FACT[:10])
