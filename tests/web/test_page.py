"""The page in Chromium: searching, filtering, history and saving."""

import base64
import csv
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

from grainseek import Index
from pages import address, card, expect_hits, picture_of
from samples import SAMPLE, TEXTURES, crop_signatures
from servers import running, serving

SEND = """([type, data]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.fromBase64(data)], "<i>.png"));
  document.body.dispatchEvent(type === "drop"
    ? new DragEvent(type, { dataTransfer: files, bubbles: true })
    : new ClipboardEvent(type, { clipboardData: files, bubbles: true }));
}"""
TOKEN = "a-token-for-tests"


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough for several pages, with metadata of each kind."""
    index = Index.create(tmp_path_factory.mktemp("many") / "i", "nwst")
    finishes = ["honed", "split, rough", "oil and wax"]
    meta = [{"finish": finishes[n % 3], "price": n, "id": 2**62 + n} for n in range(150)]
    index.add_signatures(map(str, range(150)), crop_signatures(150), meta)
    with serving(index) as client:
        yield index, str(client.base_url)


def test_names_are_text_and_survive_the_address(page, client, index, photos, odd_names):
    page.goto(str(client.base_url))
    expect(page.locator(".card")).to_have_count(19)
    expect(card(page, "sample.png").locator(".details")).to_have_text("note: <b>bold</b>")
    for name, text in zip(odd_names, (odd_names[0], "caf"), strict=True):
        card(page, text).locator(".similar").click()
        page.reload()
        expect_hits(page, index.search_key(str(photos / "gravel" / name), 30))
        expect(page.locator("#frame img")).to_be_visible()
    assert page.evaluate("window.ran") is None
    page.click("#clear")
    expect(page.locator("#title")).to_have_text("Collection")


def test_an_image_is_dropped_or_pasted(page, client, index):
    page.goto(str(client.base_url))
    for how in ("drop", "paste"):
        page.evaluate(SEND, [how, base64.b64encode(b"junk").decode()])
        expect(page.locator("#problem")).to_contain_text("not an image")
        page.evaluate(SEND, [how, base64.b64encode(SAMPLE.read_bytes()).decode()])
        expect_hits(page, index.search(SAMPLE, 30))
        expect(page.locator("#name")).to_have_text("<i>.png")
        expect(page.locator("#problem")).to_be_hidden()


def test_a_search_is_a_place(page, new_page, client, index, photos):
    page.goto(str(client.base_url))
    page.set_input_files("#file", SAMPLE)
    expect(page.locator("#frame img")).to_be_visible()
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + 0.7 * frame["width"], frame["y"] + 0.9 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 0.1 * frame["width"], frame["y"] + 0.2 * frame["height"], steps=3)
    page.mouse.up()
    options = {"region": (16, 32, 96, 112)}
    boxed = index.search(SAMPLE, 30, **options)
    expect_hits(page, boxed)
    page.check("[name=any_rotation]")
    turned = index.search(SAMPLE, 30, any_rotation=True, **options)
    expect_hits(page, turned)
    page.reload()
    expect_hits(page, turned)
    page.go_back()
    expect_hits(page, boxed)
    expect(page.locator("[name=any_rotation]")).not_to_be_checked()
    page.go_forward()
    expect_hits(page, turned)

    other = new_page()
    other.goto(address(page))
    expect(other.locator("#problem")).to_contain_text("uploaded in another browser")
    page.uncheck("[name=any_rotation]")
    card(page, "brick-2").locator(".similar").click()
    card(page, "brick-1").locator(".like").click()
    page.check("[name=blend]")
    card(page, "grass-2").locator(".unlike").click()
    other.goto(address(page))
    sample, like, unlike = (f"{photos}/{n[:5]}/{n}.png" for n in ("brick-2", "brick-1", "grass-2"))
    expect_hits(other, index.search_key(sample, 30, like=like, unlike=unlike, blend=True))


def test_filters_are_offered_and_apply_to_the_collection(page, many):
    index, url = many
    page.goto(url)
    expect(card(page, f"id: {2**62 + 1}")).to_have_count(1)
    page.locator(".value", has_text="split, rough").click()
    expect(page.locator("#status")).to_have_text("50 images of 150")
    page.locator(".value", has_text="oil and wax").click()
    page.get_by_label("price up to").fill("11")
    page.keyboard.press("Enter")
    expect(page.locator(".card .name")).to_have_text([str(n) for n in range(12) if n % 3])
    page.fill("#where", "finsh=honed")
    expect(page.locator("#notes")).to_contain_text("'finsh'. The nearest is 'finish'")
    page.goto(f"{url}?key=7&where=finish=honed")
    expect_hits(page, index.search_key("7", 30, where="finish=honed"))
    page.fill("#where", "")
    expect_hits(page, index.search_key("7", 30))


def test_folders_are_offered(page, client, photos):
    page.goto(str(client.base_url))
    page.locator("#folders .value", has_text="grass").click()
    expect(page.locator(".card .name")).to_have_text([re.compile("grass")] * 6)
    page.locator("#active .chip").press("Enter")
    expect(page.locator(".card")).to_have_count(19)


def test_more_hits_are_appended_and_the_place_is_kept(page, many):
    index, url = many
    page.goto(f"{url}?key=7&refine=true")
    hits = index.search_key("7", 30, refine=True)
    expect_hits(page, hits)
    page.click("#more")
    expect_hits(page, hits + index.search_key("7", 30, refine=True, offset=30))

    page.goto(f"{url}?key=7&pages=2")
    hits = index.search_key("7", 60)
    expect_hits(page, hits)
    like = page.locator(".card .like").nth(45)
    like.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    like.click()
    hits = index.search_key("7", 60, like=(liked := hits[45].key))
    expect_hits(page, hits)
    assert page.evaluate("scrollY") == scrolled > 900
    page.reload()
    expect_hits(page, hits)
    assert page.evaluate("scrollY") == scrolled

    page.locator(".card .unlike").nth(47).dblclick(delay=150)
    expect_hits(page, index.search_key("7", 60, like=liked, unlike=hits[47].key))
    expect(page.locator("#unlike .marks button")).to_have_count(1)
    page.fill("#where", "price>=x")
    expect(page.locator("#problem")).to_be_in_viewport(ratio=1)


def test_weights_nothing_like_it_and_the_part_used(page, tmp_path):
    index = Index.create(tmp_path / "i")
    index.sync(TEXTURES)
    noise, photo = tmp_path / "noise.png", tmp_path / "on-a-table.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)).save(noise)
    table = Image.new("RGB", (280, 280), "#c8a070")
    table.paste(Image.open(SAMPLE), (90, 40))
    table.save(photo)
    weighed, (best,) = index.search(noise, 30, color=0, lightness=2), index.search(photo, 1)
    with serving(index) as client:
        page.goto(str(client.base_url))
        page.set_input_files("#file", photo)
        expect(page.locator("#frame .used")).to_be_visible()
        frame, used = (page.locator(one).bounding_box() for one in ("#frame", "#frame .used"))
        drawn = np.array([used["x"] - frame["x"], used["y"] - frame["y"], used["width"]])
        assert drawn * 280 / frame["width"] == pytest.approx(best.part[:3], abs=2)
        page.click("#whole")
        expect_hits(page, index.search(photo, 30, region=(0, 0, 280, 280)))

        page.set_input_files("#file", noise)
        expect(page.locator("#name")).to_have_text("noise.png")
        expect(page.locator("#notes")).to_contain_text("Nothing like it here")
        page.check("[name=min_score]")
        expect(page.locator("#empty")).to_have_text("Nothing like it here.")
        page.uncheck("[name=min_score]")
        page.press("[name=color]", "Home")
        page.press("[name=lightness]", "ArrowRight")
        expect_hits(page, weighed)


def test_the_hits_are_saved(page, client, index):
    page.goto(str(client.base_url))
    page.set_input_files("#file", SAMPLE)
    expect_hits(page, hits := index.search(SAMPLE, 30))

    def saved(button):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        return download.value.path()

    assert [hit["key"] for hit in json.loads(saved("JSON").read_text())["hits"]] == [
        hit.key for hit in hits
    ]
    rows = csv.DictReader(saved("CSV").read_text("utf-8-sig").splitlines())
    assert [float(row["distance"]) for row in rows] == [hit.distance for hit in hits]
    assert Image.open(saved("Contact sheet")).format == "PNG"


def test_the_page_follows_the_index(page, tmp_path):
    folder = shutil.copytree(TEXTURES / "brick", tmp_path / "in")
    index = Index.create(tmp_path / "i", "nwst")
    index.sync(folder)
    with serving(index) as client:
        page.goto(str(client.base_url))
        image = card(page, "brick-1").locator(".picture > img")
        expect(image).to_be_visible()
        before = image.get_attribute("src")
        Image.eval(Image.open(SAMPLE), lambda value: value // 8).save(folder / "brick-1.png")
        (folder / "brick-2.png").unlink()
        index.sync()
        expect(page.locator("#about")).to_contain_text("5 images")
        expect(page.locator(".card")).to_have_count(5)
        expect(image).not_to_have_attribute("src", before)
        assert picture_of(image).mean() < 40


def test_a_wrong_token_is_told_and_the_links_leaves_the_address(page, new_page, index):
    with serving(index, token=TOKEN) as client:
        page.goto(str(client.base_url))
        expect(page.locator("#login")).to_be_visible()
        expect(page.locator("#wrong")).to_be_hidden()
        for token, then in (("guessed", "#wrong"), (TOKEN, ".card img[src]")):
            page.fill("#login input", token)
            page.keyboard.press("Enter")
            expect(page.locator(then).first).to_be_visible()
        linked = new_page()
        linked.goto(f"{client.base_url}/#token={TOKEN}")
        linked.locator(".card .similar").first.click()
        expect(linked.locator(".hit").first).to_be_visible()
        linked.go_back()
        assert address(linked) == f"{client.base_url}/"


def test_another_origin_gets_no_thumbnail(page, client, photos):
    url = client.base_url.join("/api/thumbnail").copy_set_param(
        "key", f"{photos}/brick/brick-1.png"
    )
    assert client.get(url).status_code == 200
    with running(HTMLResponse(f'<img src="{url}">')) as other:
        page.goto(str(other.base_url))
        assert page.evaluate("document.images[0].naturalWidth") == 0


def test_the_api_reference_has_every_route_with_an_example(page, client):
    page.goto(str(client.base_url.join("/docs/")))
    paths = client.get("/openapi.json").json()["paths"]
    titles = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    expect(page.locator("h2")).to_have_text(titles)
    command, answer = page.locator("#post-api-search pre").all_inner_texts()
    assert command.startswith("curl --data-binary") and json.loads(answer)["hits"][0]["rank"] == 1
