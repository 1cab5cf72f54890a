"""The viewer in Chromium, by mouse, by keyboard and on a phone."""

import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from grainseek import Index
from pages import address, card, expect_hits, picture_of
from samples import SAMPLE, TEXTURES
from servers import serving


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """A long strip of brick that ends in gravel, and a tall one that starts with gravel."""
    folder = tmp_path_factory.mktemp("slides")
    brick, gravel = (np.array(Image.open(TEXTURES / k / f"{k}-1.png")) for k in ("brick", "gravel"))
    Image.fromarray(np.hstack([brick] * 12 + [gravel] * 4)).save(folder / "strip.png")
    Image.fromarray(np.vstack([gravel] * 2 + [brick] * 6)).save(folder / "tall.png")
    index = Index.create(folder.with_suffix(".idx"), "nwst", tile=64, stride=64)
    index.sync(folder)
    index.set_meta(str(folder / "strip.png"), {"stain": "<none>"})
    with serving(index) as client:
        yield index, str(client.base_url), folder


def settled(page):
    expect(page.locator("#zoom")).to_have_text(re.compile("%"))
    expect(page.locator("#viewer [aria-busy=true]")).to_have_count(0)


def box_in(page, name):
    return [*map(int, parse_qs(urlsplit(address(page)).query)[name][0].split(","))]


def test_insets_and_heat_maps_fit_strips(page, slides):
    index, url, _ = slides
    page.goto(url)
    page.set_input_files("#file", SAMPLE)
    expect_hits(page, hits := index.search(SAMPLE, 30))
    for hit in hits:
        own = card(page, hit.key.rpartition("/")[2])
        expect(own.locator(".inset .box")).to_be_visible()
        picture, inset, box = (
            own.locator(p).bounding_box() for p in (".picture", ".inset", ".box")
        )
        assert max(inset["width"], inset["height"]) < picture["width"] / 2
        size = Image.open(hit.key).size
        shares = (box["x"] - inset["x"]) / inset["width"], (box["y"] - inset["y"]) / inset["height"]
        assert shares == pytest.approx(np.divide(hit.box[:2], size), abs=0.01)

    held = []  # the tall image's map is answered only after the strip's
    page.route(re.compile("heatmap.*tall"), lambda route: held.append(route))
    for name in ("tall", "strip"):
        page.keyboard.press("Escape")
        card(page, name).locator(".picture").press("Enter")
        with page.expect_request(re.compile(f"heatmap.*{name}")):
            page.click("#heat")
    expect(page.locator("#legend")).to_be_visible()
    held[0].continue_()
    page.click("#fit")
    settled(page)
    shown = picture_of(page.locator("#stage"))
    warmth = (shown[..., 0] - shown[..., 2])[len(shown) // 2]
    ends = np.array_split(warmth, 8)
    assert ends[-1].mean() > np.concatenate(ends[:5]).mean() + 30


def test_the_viewer_zooms_to_full_resolution_and_keeps_its_place(page, slides):
    _, url, folder = slides
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(url)
    card(page, "strip").locator(".picture").click()
    expect(page.locator("#meta")).to_have_text("stain<none>")
    page.click("#copy")
    assert page.evaluate("navigator.clipboard.readText()") == str(folder / "strip.png")
    settled(page)
    page.click("#zoom")
    page.mouse.move(600, 400)
    page.mouse.down()
    page.mouse.move(200, 400)
    page.mouse.up()
    middle = (
        "(at => at && at[0] - -at[2] / 2)(new URL(location).searchParams.get('at')?.split(','))"
    )
    page.wait_for_function(f"() => Math.abs({middle} - 1680) < 2")
    page.reload()
    settled(page)
    x, y, width, _ = box_in(page, "at")
    shown = picture_of(page.locator("#stage"))[-y + 8 : -y + 152, 8 : width - 8, 0]
    original = np.array(Image.open(folder / "strip.png"))[8:152, x + 8 : x + width - 8]
    assert np.corrcoef(shown.ravel(), original.ravel())[0, 1] > 0.97
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()


def test_a_spot_is_marked_by_keyboard_alone(page, slides):
    index, url, folder = slides
    page.goto(url)
    expect(page.locator(".card")).to_have_count(2)
    for key in ("Tab", "Enter", "ArrowRight"):
        page.keyboard.press(key)
    opened = page.locator(".card").nth(1)
    expect(opened).to_have_css("outline-style", "solid")
    with page.expect_response(re.compile(r"api/image\?")) as described:  # it gives the tile's size
        page.keyboard.press("Enter")
    described.value.finished()
    settled(page)
    for key in ("ArrowUp", "m", "Enter"):
        page.keyboard.press(key)
    key, region = str(folder / page.inner_text("#viewed")), box_in(page, "region")
    assert region[2:] == [64, 64]
    expect_hits(page, here := index.search(key, 30, region=region, places=True, within=key))
    assert page.locator("#outlines .other").count() >= len(here) - 1
    page.press("#everywhere", "Enter")
    expect_hits(page, index.search(key, 30, region=region, places=True))
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    assert "view" not in parse_qs(urlsplit(address(page)).query)


def test_on_a_phone(new_page, slides):
    index, url, _ = slides
    page = new_page(360, 700, has_touch=True, is_mobile=True)
    page.goto(url)
    page.set_input_files("#file", SAMPLE)
    expect(page.locator(".hit .picture").first).to_be_in_viewport()
    page.tap("#filter > summary")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.tap("#enlarge")
    settled(page)
    for part in ("#out", "#mark", "#close"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)

    before, touch = float(page.inner_text("#zoom")[:-1]), page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 40), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"x": 180 + side * apart, "y": 200} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert float(page.inner_text("#zoom")[:-1]) == pytest.approx(2 * before, rel=0.02)
    page.tap("#mark")
    page.tap("#stage")
    expect_hits(page, index.search(SAMPLE, 30, region=box_in(page, "region")))
