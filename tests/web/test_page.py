import base64
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from starlette.responses import HTMLResponse

from grainseek import Index
from samples import SAMPLE, TEXTURES
from servers import running, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH; install it to run these")
expect.set_options(timeout=20_000)

SEND = """([type, data]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "<i>.png"));
  document.body.dispatchEvent(type === "drop"
    ? new DragEvent(type, { dataTransfer: files, bubbles: true })
    : new ClipboardEvent(type, { clipboardData: files, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or anything is loaded from another host."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    own = ("http://127.0.0.1:", "blob:http://127.0.0.1:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    yield page
    page.close()
    assert not faults


def expect_hits(page, hits):
    assert hits
    expect(page.locator(".card .score")).to_have_text([f"{hit.score:.2f}" for hit in hits])
    titles = "(names) => JSON.stringify(names.map((name) => name.title))"
    assert json.loads(page.locator(".card .name").evaluate_all(titles)) == [h.key for h in hits]
    shown = page.locator(".card .distance").all_inner_texts()
    distances = [float(text.removeprefix("distance ")) for text in shown]
    assert distances == pytest.approx([hit.distance for hit in hits], rel=0.006)


def card(page, name):
    return page.locator(".card", has_text=name)


def test_browsing_shows_names_as_text_and_a_click_searches(page, client, index, photos, odd_names):
    page.goto(str(client.base_url))
    expect(page.locator(".card")).to_have_count(19)
    expect(page.locator(".card img[src]")).to_have_count(18)
    expect(page.locator(".picture.missing")).to_have_count(1)
    expect(card(page, "sample.png").locator(".details")).to_have_text("note: <b>bold</b>")
    for name, text in zip(odd_names, (odd_names[0], "caf"), strict=True):
        card(page, text).locator(".picture").click()
        expect_hits(page, index.search_key(str(photos / "gravel" / name), 30))
        expect(page.locator("#frame img")).to_be_visible()
    assert page.evaluate("window.ran") is None
    page.click("#clear")
    expect(page.locator("#title")).to_have_text("Collection")


@pytest.mark.parametrize("how", ["drop", "paste"])
def test_an_image_is_dropped_or_pasted(page, client, index, how):
    page.goto(str(client.base_url))
    expect(page.locator(".card")).to_have_count(19)
    page.evaluate(SEND, [how, base64.b64encode(SAMPLE.read_bytes()).decode()])
    expect_hits(page, index.search(SAMPLE, 30))
    expect(page.locator("#name")).to_have_text("<i>.png")
    page.evaluate(SEND, [how, base64.b64encode(b"junk").decode()])
    expect(page.locator("#problem")).to_contain_text("not an image")


def test_box_switches_filter_and_marks(page, client, index, photos):
    page.goto(str(client.base_url))
    expect(page.locator(".card")).to_have_count(19)
    page.set_input_files("#file", SAMPLE)
    expect(page.locator("#frame")).to_be_visible()
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + 0.7 * frame["width"], frame["y"] + 0.9 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 0.1 * frame["width"], frame["y"] + 0.2 * frame["height"], steps=3)
    page.mouse.up()
    expect_hits(page, index.search(SAMPLE, 30, region=(16, 32, 96, 112)))
    page.click("#whole")
    for switch in ("any_rotation", "any_scale", "refine"):
        page.check(f"[name={switch}]")
        expect_hits(page, index.search(SAMPLE, 30, **{switch: True}))
        page.uncheck(f"[name={switch}]")
    expect_hits(page, index.search(SAMPLE, 30))

    like, unlike = [photos / "brick/brick-1.png"], [photos / "grass/grass-2.png"]
    card(page, "brick-1").locator(".like").click()
    expect_hits(page, index.search(SAMPLE, 30, like=like))
    card(page, "grass-2").locator(".unlike").click()
    expect_hits(page, index.search(SAMPLE, 30, like=like, unlike=unlike))
    page.click("#unlike .chips button")
    page.fill("#where", "lot=1")
    page.press("#where", "Enter")
    expect_hits(page, index.search(SAMPLE, 30, like=like, where="lot=1"))


def test_tiles_show_their_boxes_and_a_heat_map(page, tmp_path):
    (tmp_path / "in").mkdir()
    halves = [Image.open(TEXTURES / name) for name in ("brick/brick-1.png", "gravel/gravel-1.png")]
    Image.fromarray(np.hstack(halves)).save(tmp_path / "in/wall.png")
    index = Index.create(tmp_path / "i", "nwst", tile=64)
    index.sync(tmp_path / "in")
    hits = index.search(SAMPLE, 30)
    with serving(index) as client:
        page.goto(str(client.base_url))
        expect(page.locator(".card")).to_have_count(1)
        page.set_input_files("#file", SAMPLE)
        expect_hits(page, hits)
        expect(page.locator(".inset").first).to_be_visible()
        whole, box = (
            page.locator(f".inset {part}").first.bounding_box() for part in ("img", ".box")
        )
        drawn = np.array(
            [box["x"] - whole["x"], box["y"] - whole["y"], box["width"], box["height"]]
        )
        assert drawn * 320 / whole["width"] == pytest.approx(hits[0].box, abs=2)

        page.locator(".card .heat").first.click()
        expect(page.locator("#heat p")).to_have_text("wall.png")
        shot = Image.open(io.BytesIO(page.locator("#heat img").screenshot())).convert("RGB")
        red = np.array(shot, float)[shot.height // 3 : -shot.height // 3, :, 0]
        assert red[:, -shot.width // 3 :].mean() > red[:, : shot.width // 3].mean() + 40
        page.keyboard.press("Escape")

        page.locator(".card .picture").nth(1).click()
        rows = index.export()
        row = rows.signatures[(rows.boxes == hits[1].box).all(axis=1)]
        expect_hits(page, index.search_signatures(row, 30)[0])


def test_the_page_asks_for_the_token(page, index):
    with serving(index, token="a-token-for-tests") as client:
        page.goto(str(client.base_url))
        page.fill("#login input", "a-token-for-tests")
        page.press("#login input", "Enter")
        expect(page.locator(".card img[src]")).to_have_count(18)


def test_another_origin_gets_no_thumbnail(page, client, photos):
    url = client.base_url.join("/api/thumbnail").copy_set_param(
        "key", f"{photos}/brick/brick-1.png"
    )
    assert client.get(url).status_code == 200
    with running(HTMLResponse(f'<img src="{url}">')) as other:
        page.goto(str(other.base_url))
        assert page.evaluate("document.images[0].naturalWidth") == 0


def test_the_api_reference_lists_every_route(page, client):
    page.goto(str(client.base_url.join("/docs")))
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            expect(page.locator("h2", has_text=method.upper() + path)).to_have_count(1)
    expect(page.get_by_text("Match at any angle").first).to_be_visible()
