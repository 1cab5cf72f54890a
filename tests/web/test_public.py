"""What `--allow-origin` gives a shop's page, and what it keeps from it."""

from urllib.parse import quote

import pytest
from starlette.responses import HTMLResponse

from grainseek import UsageError
from grainseek.web.policy import Policy
from samples import SAMPLE
from servers import running, serving

UPLOAD, SHOP, BRICK = SAMPLE.read_bytes(), "https://shop.example", "photos/brick/brick-1.png"


@pytest.fixture(scope="module")
def shop(index):
    with serving(
        index, allowed_origins=("HTTPS://Shop.example:443/",), public_fields=("lot",)
    ) as own:
        own.headers["Origin"] = SHOP
        yield own


def test_hits_have_no_absolute_path_and_only_the_named_fields(shop, index, photos):
    response = shop.post("/api/search?k=30", content=UPLOAD)
    assert response.headers["access-control-allow-origin"] == SHOP
    expected = [
        ("sample.png", {})
        if hit.key == str(SAMPLE)
        else (hit.key.removeprefix(f"{photos.parent}/"), hit.meta)
        for hit in index.search(SAMPLE, 30)
    ]
    assert [(hit["key"], hit["meta"]) for hit in response.json()["hits"]] == expected
    vote = shop.post("/api/classify", content=UPLOAD)
    assert vote.json()["label"] == "gravel" and str(photos) not in vote.text


def test_public_keys_work_in_every_option(shop):
    asked = {"key": BRICK, "under": "photos/brick", "where": "lot=1", "exclude": [BRICK, "gone"]}
    hits = shop.get("/api/search", params=asked).json()["hits"]
    assert sorted(hit["key"] for hit in hits) == [BRICK.replace("1", n) for n in "35"]
    assert shop.get(f"/api/thumbnail?key={BRICK}").headers["content-type"] == "image/jpeg"


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("search?key={key}&where=note=x", 403),
        ("search?key={key}&where=note is missing", 403),
        ("search?key={key}&group_by=note", 403),
        ("search?key={key}&under={photos}", 400),
        ("search?key={key}&under=photos/..", 400),
        ("search?key={key}&region=0,0,999,999", 400),
        ("search?key={key}%23xywh=0,0,64,64", 404),
        ("search?key={photos}/brick/brick-1.png", 404),
        ("search?key=photos/grass/../brick/brick-1.png", 404),
        ("thumbnail?key={key}&box=0,0,64,64", 403),
    ],
)
def test_nothing_else_can_be_learned(shop, photos, url, status):
    response = shop.get("/api/" + url.format(key=BRICK, photos=quote(str(photos))))
    assert response.status_code == status
    assert "{photos}" in url or str(photos.parent) not in response.text


def test_all_other_routes_stay_closed(shop):
    public = {"/api/search", "/api/classify", "/api/thumbnail", "/health"}
    for path, methods in shop.get("/openapi.json").json()["paths"].items():
        for method in methods:
            assert (shop.request(method, path).status_code == 403) == (path not in public)
    assert shop.post("/api/classify?label=note", content=UPLOAD).status_code == 403
    other = shop.post("/api/search", content=UPLOAD, headers={"Origin": "https://other.example"})
    assert other.status_code == 403


def test_the_token_is_needed_only_for_the_whole_view(index, photos):
    with serving(index, token="a-token-for-tests", allowed_origins=("*",)) as client:
        assert client.get(f"/api/search?key={BRICK}").json()["hits"][0]["key"] == BRICK
        assert client.get("/api/images").status_code == 401
        client.headers["Authorization"] = "Bearer a-token-for-tests"
        assert str(photos) in client.post("/api/search", content=UPLOAD).text


@pytest.mark.parametrize("origin", ["shop.example", "https://shop.example/page"])
def test_an_origin_is_a_site(origin):
    with pytest.raises(UsageError, match="such as https://"):
        Policy(allowed_origins=(origin,))


def test_a_shops_page_searches_and_shows_a_thumbnail(page, index):
    script = """async ([server, bytes]) => {
      const body = new Blob([new Uint8Array(bytes)], { type: "image/png" });
      const url = `${server}/api/search?under=photos/brick`;
      const answer = await fetch(url, { method: "POST", body });
      const { hits } = await answer.json();
      const image = new Image();
      image.src = `${server}/api/thumbnail?key=${encodeURIComponent(hits[0].key)}`;
      await image.decode();
      return [hits[0].key, image.naturalWidth];
    }"""
    with (
        running(HTMLResponse("A shop")) as site,
        serving(index, allowed_origins=(str(site.base_url),)) as client,
    ):
        page.goto(str(site.base_url))
        key, width = page.evaluate(script, [str(client.base_url), list(UPLOAD)])
    assert (key.startswith("photos/brick/"), width) == (True, 160)
