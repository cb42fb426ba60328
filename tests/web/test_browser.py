"""The pages in Chromium, used as a person would. The `page` fixture fails on any console error."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support import Datum, datum, noise, read_store, write_store
from tests.web.conftest import MARKUP_KEYS, MARKUP_NAME

CARDS = "#grid a.card"


def point_at(page, x, y, width, height):
    surface = page.locator("[data-width]")
    box = surface.bounding_box()
    page.mouse.move(
        box["x"] + (x + 0.5) * box["width"] / width, box["y"] + (y + 0.5) * box["height"] / height
    )


def follow_finding(page, rule):
    page.locator("#to-overview").click()
    page.locator(".finding", has=page.locator(f"header code:text-is('{rule}')")).get_by_text(
        "Browse"
    ).click()
    page.locator("select[name=finding].chosen").wait_for()


def test_fashion_mnist(page, expect, serve, fashion, tmp_path):
    *_, images, labels = fashion()
    values = list(map(datum, images, labels))
    server = serve(write_store(tmp_path / "db", [*values, datum(images[0], 0)]))
    page.goto(server.url)
    expect(page.locator("#total")).to_have_text("10,001 records")
    expect(page.locator(f"{CARDS} .caption").first).to_have_text(str(labels[0]))

    page.keyboard.press("/")
    page.keyboard.type("00005000\n")
    expect(page.locator(":focus .key")).to_have_text("00005000")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("00005001")
    point_at(page, 14, 20, 28, 28)
    expect(page.locator(".readout")).to_have_text(f"x 14 y 20 · value {images[5001, 0, 20, 14]}")
    expect(page.locator(".hex .lit")).to_have_text(f"{images[5001, 0, 20, 14]:02x}")
    with page.expect_download() as download:
        page.keyboard.press("d")
    saved = Image.open(download.value.path()).convert("L")
    np.testing.assert_array_equal(saved, images[5001, 0])
    page.keyboard.press("Escape")
    expect(page.locator(":focus .key")).to_have_text("00005001")

    page.select_option("[name=label]", "7")
    sevens = np.flatnonzero(labels == 7)
    expect(page.locator("#total")).to_have_text(f"{len(sevens):,} records")
    page.locator(CARDS).first.click()
    expect(page.locator("h1")).to_have_text(f"{sevens[0]:08d}")
    page.keyboard.press("ArrowRight")
    expect(page.locator("h1")).to_have_text(f"{sevens[1]:08d}")
    page.reload()
    expect(page.locator("h1")).to_have_text(f"{sevens[1]:08d}")

    follow_finding(page, "label-conflict")
    expect(page.locator(f"{CARDS} .key").last).to_have_text("00010000")


def test_ssd_records(page, expect, serve, corpus):
    folder = corpus / "fruits_ssd"
    server = serve(folder / "db", "--names", folder / "labelmap.prototxt")
    page.goto(server.url)
    expect(page.locator(CARDS).first).to_contain_text("2 boxes")
    page.select_option("[name=label]", "2")
    expect(page.locator("[name=label].chosen")).to_contain_text("2 Banana")
    page.locator(CARDS).first.click()
    expect(page.locator(".box text")).to_have_text(["2 Banana"] * 2)
    page.keyboard.press("b")
    expect(page.locator(".box")).to_have_count(0)

    page.keyboard.press("o")
    expect(page.locator(".finding .groups .card")).to_have_count(8)
    follow_finding(page, "duplicates")
    expect(page.locator(CARDS)).to_have_count(4)


def test_one_dimensional_floats(page, expect, serve, corpus, tmp_path):
    store = shutil.copytree(corpus / "iris_float" / "db", tmp_path / "db")
    entries = read_store(store)
    server = serve(store)
    page.goto(server.url)
    expect(page.locator(f"{CARDS} polyline").first).to_be_visible()
    page.select_option("[name=label]", "2")
    expect(page.locator(f"{CARDS} .caption").first).to_have_text("2")
    page.locator(CARDS).first.click()
    key = page.locator("h1").inner_text().encode()
    stored = Datum.FromString(entries[key]).float_data
    point_at(page, 2, 0, 4, 1)
    expect(page.locator(".readout")).to_have_text(f"element 2 · value {np.float32(stored[2])!s}")

    page.locator(".fields tr", has_text="height").hover()
    expect(page.locator(".hex .lit")).to_have_text(["10", "04"])
    page.locator(".hex [data-offset='0']").hover()
    expect(page.locator(".fields .lit")).to_contain_text("channels")

    follow_finding(page, "duplicates")
    expect(page.locator(CARDS)).to_have_count(len(entries) - len(set(entries.values())))
    page.keyboard.press("o")
    page.locator(".bars a").first.click()
    expect(page.locator(f"{CARDS} .caption").first).to_have_text("0")


def test_keys_that_are_markup_stay_text(page, expect, serve, markup):
    shown = [key.decode(errors="backslashreplace") for key in MARKUP_KEYS]
    server = serve(*markup)
    page.goto(server.url)
    expect(page.locator(f"{CARDS} .key")).to_have_text(shown)
    page.select_option("[name=label]", label=f"0 {MARKUP_NAME} (2)")
    expect(page.locator(f"{CARDS} .caption")).to_have_text([f"0 {MARKUP_NAME}"] * 2)
    follow_finding(page, "duplicates")
    page.locator(CARDS).last.click()
    expect(page.locator("h1")).to_have_text(shown[1])
    for key, chosen in (("r", "RGB"), ("l", "HWC"), ("c", "R")):
        page.keyboard.press(key)
        expect(page.locator(f"[aria-current]:text-is('{chosen}')")).to_be_visible()


def test_a_list_taller_than_any_element_scrolls_exactly(page, expect, serve, tmp_path):
    page.set_viewport_size({"width": 380, "height": 700})
    server = serve(write_store(tmp_path / "db", [datum(noise(1, 2, 2), 0)] * 300_000))
    page.goto(f"{server.url}#records?label=0&at=150000")  # before the scan has found it
    card = page.locator(CARDS, has_text="00150006")
    before = card.bounding_box()["y"]
    page.mouse.move(100, 400)
    page.mouse.wheel(0, 100)
    page.wait_for_timeout(500)  # past the moment at which the scrollbar is put right
    assert card.bounding_box()["y"] == pytest.approx(before - 100, abs=1)
    page.evaluate("document.getElementById('grid').scrollTop = 1e9")
    expect(page.locator(CARDS, has_text="00299999")).to_be_in_viewport()
    assert page.locator(".card").count() < 100
    page.keyboard.press("Home")
    expect(page.locator(":focus .key")).to_have_text("00000000")


def test_empty_damaged_and_mistaken_states(page, expect, serve, damaged, tmp_path):
    server = serve(write_store(tmp_path / "empty", []), damaged)
    page.goto(server.url)
    expect(page.locator(".message")).to_contain_text("has no records")
    page.select_option("#store", "1")
    expect(page.locator("#status")).to_have_text("Damaged store")
    page.keyboard.press("o")
    expect(page.locator(".alert")).to_contain_text("dbinspect salvage")
    page.goto(f"{server.url}#records?store=1&label=9")
    expect(page.locator(".message")).to_contain_text("no record matches")
    page.goto(f"{server.url}#nowhere")
    expect(page.locator(".message")).to_contain_text("no such view")
    page.keyboard.press("t")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_report_is_styled_under_its_own_policy(page, expect, cli, markup, tmp_path):
    cli("report", markup[0], tmp_path / "out.html", *markup[1:])
    page.goto((tmp_path / "out.html").as_uri())
    expect(page.locator(".sheet")).to_have_css("display", "grid")
    expect(page.locator(".finding").first).to_contain_text(re.compile("duplicates|label"))
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth === 8)")
