"""The review page in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.support import serving
from tests.writing.support import ingest, propose

FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")
SELECTED = '.row[aria-selected="true"]'


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--no-first-run", *(f"--disable-{f}" for f in FLAGS)]
        )


@pytest.fixture
def page(browser):
    """A script error, or a request to any other server, fails the test."""
    page, faults = browser.new_page(viewport={"width": 1360, "height": 850}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    expect.set_options(timeout=60_000)
    yield page
    page.close()
    assert faults == []


def words(row):
    return " ".join(row[f"{role}_label"] for role in ("subject", "predicate", "object"))


def triples(frame):
    return set(frame[frame["key"].isna()][["subject", "predicate", "object"]].itertuples(index=False, name=None))


def test_decisions_hold_through_a_restart_and_another_completion(completed, page):
    chosen = completed.review(predicate="ex:spouse", kind="statements")
    first, second, third = chosen.head(3).to_dict("records")
    with serving(completed) as server:
        page.goto(server.page)
        page.select_option("[name=kind]", "statements")
        page.keyboard.type("/SPOUSE\n")
        expect(page.locator("#total")).to_have_text(f"{len(chosen)} proposals")
        expect(page.locator("#detail h1")).to_have_text(words(first))
        reverse = f"{first['object_label']} ex:spouse {first['subject_label']}"
        expect(page.locator(".reason .statement", has_text=reverse).first).to_be_visible()
        expect(page.locator("#picture .node.end text")).to_have_text([first["subject_label"], first["object_label"]])

        page.keyboard.type("arr")
        expect(page.locator("#progress")).to_contain_text("1 accepted")
        expect(page.locator(".row.rejected")).to_have_count(2)
        page.keyboard.type("u")
        expect(page.locator(".row.rejected")).to_have_text(["✕" + words(second)])
        expect(page.locator(SELECTED)).to_contain_text(words(third))

        page.get_by_role("link", name="Plots").click()
        expect(page.locator("#calibration .tone2 circle").first).to_be_visible()
        assert page.locator("#calibration .tone0 circle").count() > 2 < page.locator("#yield .tone0 circle").count()
        page.get_by_role("link", name="Ask").first.click()
        expect(page.locator("#answers .proposal")).to_have_count(5)
        assert page.locator("#region .box").count() == 1 + page.locator("#pairs .line").count() > 1
        claim = {"s": third["subject"], "p": third["predicate"], "o": third["object"]}
        stored = server.ask("/api/explain", body=claim).json()
        assert stored["confidence"] == pytest.approx(completed.explain(*claim.values())["confidence"][0], abs=2e-3)
        assert server.ask("/api/explain", body=claim | {"o": "ex:Logic"}).json()["confidence"] < 0.1
        server.process.kill()

    with serving(completed) as server:
        page.goto(server.page)
        page.select_option("[name=verdict]", "accepted")
        expect(page.locator(".row")).to_have_text(["✓" + words(first)])

        learnt = completed.info()["learnt"]
        again = triples(completed.complete(epochs=3, dimension=16, predicate="ex:spouse"))
        assert completed.info()["learnt"] == learnt + 1
        assert again.isdisjoint(triples(chosen.head(2)))
        assert again >= triples(chosen[2:3])

        page.select_option("[name=verdict]", "rejected")
        page.select_option("[name=kind]", "statements")
        expect(page.locator(".row")).to_have_text(["✕" + words(second)])
        page.get_by_role("link", name="Query").click()
        page.fill("#sparql textarea", f"SELECT ?o {{ {first['subject']} ex:spouse ?o {{| prov:wasGeneratedBy ?r |}} }}")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#answer td")).to_have_text([first["object_label"]])

    completed.undo()
    assert triples(completed.complete(predicate="ex:spouse")) >= triples(chosen[1:2])


def test_labels_and_literals_stay_text_in_light_and_dark(workspace, page):
    label = "<img src=x><b>&amp;"
    ingest(workspace, f':a <http://www.w3.org/2000/01/rdf-schema#label> "{label}" ; :p :b {{| :k "{label}" |}} .')
    propose(workspace, (":a :p :c", 0.9))
    with serving(workspace, "--token", "a-token-for-the-tests") as server:
        page.goto(server.page)
        expect(page.locator("#detail h1")).to_have_text(f"{label} :p :c")
        page.keyboard.type("e")
        expect(page.locator("#entity h1")).to_have_text(label)
        expect(page.locator("#entity .pair")).to_have_text(f":k {label}")
        page.get_by_role("link", name="Query").click()
        page.fill("#sparql textarea", "SELECT ?s ?v { << ?s ?p ?o >> :k ?v }")
        page.get_by_role("button", name="Run").click()
        expect(page.locator("#answer td")).to_have_text([label, label])
        page.fill("#sparql textarea", "SELECT <b> {}")
        page.get_by_role("button", name="Run").click()
        expect(page.locator("#answer .error")).to_contain_text("SELECT <b> {}")
        assert page.locator("main img, #answer b").count() == 0

        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 249)")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(18, 19, 24)")
        page.click("#theme")
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 249)")


def test_a_hundred_thousand_proposals(workspace, page):
    ingest(workspace, ":a :p :b .")
    propose(workspace, *((f":s{n} :p :o{n % 100}", round(0.99 - n * 7e-6, 4)) for n in range(100_000)))
    with serving(workspace) as server:
        page.goto(server.page)
        expect(page.locator("#total")).to_have_text("100,000 proposals")
        page.keyboard.press("End")
        page.keyboard.type("ka")
        expect(page.locator(".row.accepted")).to_have_text("✓:s99998 :p :o98")
        expect(page.locator(SELECTED)).to_be_in_viewport()
        assert page.locator(".row").count() < 100
        page.keyboard.type("/s54321\n")
        expect(page.locator(".row .words")).to_have_text([":s54321 :p :o21"])
