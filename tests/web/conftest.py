import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from grainseek import Index
from samples import SAMPLE, TEXTURES
from servers import serving


@pytest.fixture(scope="session")
def odd_names():
    return ['<img src=x onerror="window.ran=1">&amp;#+%20.png', os.fsdecode(b"caf\xe9.png")]


@pytest.fixture(scope="module")
def photos(tmp_path_factory, odd_names):
    folder = shutil.copytree(TEXTURES, tmp_path_factory.mktemp("web") / "photos")
    for number, name in enumerate(odd_names, 5):
        (folder / f"gravel/gravel-{number}.png").rename(folder / "gravel" / name)
    return folder


@pytest.fixture(scope="module")
def index(photos):
    """Read-only. It has one key that spells the path of an image, but was not synced."""
    with Index.create(photos.with_name("photos.idx"), "nwst") as made:
        made.sync(photos)
        made.warmup()
        made.add(str(SAMPLE), TEXTURES / "grass/grass-1.png", {"note": "<b>bold</b>"})
        for number in range(1, 7):
            made.set_meta(str(photos / f"brick/brick-{number}.png"), {"lot": number % 2})
    return Index.open(made.path)


@pytest.fixture(scope="module")
def client(index):
    with serving(index) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH; install it to run these")
    expect.set_options(timeout=20_000)
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def new_page(browser):
    """Each is another browser's. Fails the test if a script fails, or another host is asked."""
    pages, faults, own = [], [], ("http://127.0.0.1:", "blob:http://127.0.0.1:", "data:")

    def new(width=1280, height=900, **options):
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said))
        pages.append(page)
        return page

    yield new
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
