"""Reading the web page through Playwright."""

import io
import json

import numpy as np
from PIL import Image
from playwright.sync_api import expect


def expect_hits(page, hits):
    assert hits
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    expect(page.locator(".card .score")).to_have_text([f"{hit.score:.2f}" for hit in hits])
    titles = "(names) => JSON.stringify(names.map((name) => name.title))"
    assert json.loads(page.locator(".card .name").evaluate_all(titles)) == [h.key for h in hits]


def address(page):
    """`page.url` lags behind a script that changes it."""
    return page.evaluate("location.href")


def card(page, text):
    return page.locator(".card", has_text=text)


def picture_of(element):
    return np.array(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), float)
