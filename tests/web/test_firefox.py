"""The page's main path in Firefox."""

import shutil

import pytest
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.support.expected_conditions import element_to_be_clickable
from selenium.webdriver.support.wait import WebDriverWait

from samples import SAMPLE

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
DRIVER = shutil.which("geckodriver")
pytestmark = pytest.mark.skipif(not (FIREFOX and DRIVER), reason="needs Firefox and geckodriver")


@pytest.fixture
def firefox():
    options = FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)  # or it asks its makers' hosts
    with Firefox(options, FirefoxService(DRIVER)) as driver:
        driver.implicitly_wait(60)
        yield driver


def test_search_filter_look_and_go_back(firefox, client, index):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def wait_for(script, expected):
        WebDriverWait(firefox, 60, 0.1).until(lambda _: firefox.execute_script(script) == expected)

    def expect_hits(**options):
        scores = "return [...document.querySelectorAll('.hit .score')].map((s) => s.textContent)"
        wait_for(scores, [f"{hit.score:.2f}" for hit in index.search(SAMPLE, 30, **options)])

    firefox.get(str(client.base_url))
    find(".card img[src]")
    find("#file").send_keys(str(SAMPLE))
    expect_hits()
    find("#where").send_keys("lot=1\n")
    expect_hits(where="lot=1")
    firefox.refresh()
    expect_hits(where="lot=1")
    find(".card .picture").click()
    WebDriverWait(firefox, 60, 0.1).until(element_to_be_clickable(find("#heat"))).click()
    find("#legend:not([hidden])")
    opaque = """const canvas = document.querySelector("#stage .image");
        const [x, y] = [canvas.width / 2, canvas.height / 2];
        return canvas.getContext("2d").getImageData(x, y, 1, 1).data[3]"""
    wait_for(opaque, 255)
    firefox.back()
    firefox.back()
    expect_hits()
    assert not find("#viewer").is_displayed() and not find("#problem").is_displayed()
