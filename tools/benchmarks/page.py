"""The web page in Chromium: the first screen of a large index, and each step of a zoom.

    python -m tools.benchmarks page FOLDER [--index INDEX]

FOLDER gets the inputs, and keeps them for the next run: an index of a million images with
metadata, and a 20,000-pixel slide with and without a pyramid. It needs chromedriver on PATH.
"""

import argparse
import itertools
import os
import shutil
import time
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from grainseek import Index
from tools.benchmarks.service import server

TEXTURES = Path(__file__).parents[2] / "examples/textures"
SIDE, TILE = 20_000, 256
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1440,1040",
]

# Each resolves to milliseconds by the page's own clock, taken once the frame is drawn.
FIRST_SCREEN = """window.firstScreen = new Promise((resolve) => {
  const seen = (image) => image.getBoundingClientRect().top < innerHeight;
  let cards = 0;
  const check = () => {
    const images = [...document.querySelectorAll(".picture > img")].filter(seen);
    const done = images.every((image) => image.naturalWidth || image.matches(".missing"));
    if (images.length) cards ||= performance.now();
    if (images.length && done) resolve([cards, performance.now()]);
    else requestAnimationFrame(check);
  };
  check();
})"""
CLICK = """return (async (selector) => {
  const began = performance.now();
  document.querySelector(selector).click();
  do await new Promise(requestAnimationFrame);
  while (document.querySelector("#stage").ariaBusy === "true");
  return performance.now() - began;
})(...arguments)"""


def make_index(path, count):
    """Real files first, for the first screen to show. The page never reads a signature."""
    with Index.create(path, "nwst", recall=1) as index, index.bulk():
        index.sync(TEXTURES)
        row = index.export().signatures[:1]
        for first in range(len(index), count, 50_000):
            numbers = range(first, min(first + 50_000, count))
            meta = [{"sku": f"s{n}", "finish": f"f{n % 9}", "price": n % 500} for n in numbers]
            index.add_signatures(map(str, numbers), row.repeat(len(numbers), axis=0), meta)


def make_slides(folder):
    """JPEG tiles, in levels a factor of 4 apart, as scanners write them."""
    photos = [Image.open(path).convert("RGB") for path in sorted(TEXTURES.rglob("*.png"))]
    tiles = [imagecodecs.jpeg_encode(np.array(p.resize((TILE, TILE))), 80) for p in photos]
    folder.mkdir()
    for name, factors in {"pyramid": (1, 4, 16), "flat": (1,)}.items():
        with tifffile.TiffWriter(folder / f"{name}.tif") as file:
            for factor in factors:
                side = SIDE // factor
                file.write(
                    itertools.islice(itertools.cycle(tiles), (-(-side // TILE)) ** 2),
                    shape=(side, side, 3),
                    dtype="uint8",
                    tile=(TILE, TILE),
                    compression="jpeg",
                    subfiletype=int(factor > 1),
                    metadata=None,
                )


def chromium():
    """Through Selenium: Playwright's watch on the network adds much to the times."""
    options = ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    browser = Chrome(options, ChromeService(shutil.which("chromedriver")))
    browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": FIRST_SCREEN})
    browser.set_script_timeout(300)
    return browser


def visit(browser, url, before="about:blank"):
    """When the cards were there, and when all their pictures in sight."""
    browser.get(before)
    time.sleep(0.3)
    browser.get(url)
    took = browser.execute_script("return window.firstScreen")
    time.sleep(0.5)  # for the rest of the page
    return took


def first_screen(browser, index):
    with server(index) as (_, port, _):
        url = f"http://127.0.0.1:{port}"
        first, new, known = [visit(browser, url)], [], []
        for _ in range(5):
            browser.execute_cdp_cmd("Network.clearBrowserCache", {})
            new.append(visit(browser, url))
            known.append(visit(browser, url, f"{url}/health"))
    kinds = {"a new server": first, "a new tab, no cache": new, "a reload": known}
    for kind, times in kinds.items():
        cards, pictures = np.median(times, axis=0)
        print(f"{kind}: cards after {cards:.0f} ms, and their pictures after {pictures:.0f} ms")


def zoom(browser, index, slides):
    with server(index) as (_, port, _):
        for name in ("pyramid", "flat"):
            _, shown = visit(browser, f"http://127.0.0.1:{port}/?under={slides / name}.tif")
            steps = [browser.execute_script(CLICK, one) for one in [".picture", *["#in"] * 5]]
            print(f"{name}: its card after {shown:.0f} ms; opening, then each zoom step:", end=" ")
            print(*(f"{step:.0f}" for step in steps), "ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--index", help="Time the first screen of this index instead.")
    args = parser.parse_args()
    folder = args.folder.resolve()
    large, slides = args.index or folder / "million.idx", folder / "slides"
    folder.mkdir(exist_ok=True)
    if not Path(large).exists():
        make_index(large, 1_000_000)
    if not slides.exists():
        make_slides(slides)
        Index.create(folder / "slides.idx", "nwst").sync(slides)
    with chromium() as browser:
        first_screen(browser, large)
        zoom(browser, folder / "slides.idx", slides)


if __name__ == "__main__":
    main()
