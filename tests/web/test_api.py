import io
import json
import os
import re
import shutil
from dataclasses import asdict
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from grainseek import Index
from samples import SAMPLE, TEXTURES
from servers import serving

UPLOAD = SAMPLE.read_bytes()
BRICK, GRASS = TEXTURES / "brick/brick-1.png", TEXTURES / "grass/grass-2.png"


def assert_same(response, hits):
    assert response.status_code == 200, response.text
    found = response.json()["hits"]
    assert [hit.pop("rank") for hit in found] == list(range(1, len(hits) + 1))
    assert [hit.pop("file") for hit in found] == [hit.key != str(SAMPLE) for hit in hits]
    assert hits and found == json.loads(json.dumps([asdict(hit) for hit in hits]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "exact": True},
        {"refine": True},
        {"any_rotation": True},
        {"any_scale": True},
        {"where": ["lot=1"]},
        {"group_by": "lot", "k": 30},
        {"min_score": 0.5},
    ],
    ids=str,
)
def test_an_upload_finds_what_python_finds(client, index, options):
    response = client.post("/api/search", params=options, content=UPLOAD)
    assert_same(response, index.search(SAMPLE, **options))


def test_regions_folders_forms_and_keys(client, index, photos):
    brick, grass = (str(photos / f"{kind}/{kind}-1.png") for kind in ("brick", "grass"))
    options = {"under": str(photos / "brick"), "exclude": [brick]}
    response = client.post("/api/search", params={"region": "8,0,96,64", **options}, content=UPLOAD)
    assert_same(response, index.search(SAMPLE, region=(8, 0, 96, 64), **options))

    expected = index.search(SAMPLE, 30, like=[brick], unlike=[GRASS])
    form = {"image": UPLOAD, "like": BRICK.read_bytes(), "unlike": GRASS.read_bytes()}
    assert_same(client.post("/api/search?k=30", files=form), expected)
    del form["like"]
    mixed = client.post("/api/search", params={"k": 30, "like": brick}, files=form).json()["hits"]
    assert [hit["key"] for hit in mixed] == [hit.key for hit in expected]

    response = client.get("/api/search", params={"key": brick, "unlike": grass})
    assert_same(response, index.search_key(brick, unlike=[grass]))
    response = client.get("/api/search", params={"key": brick, "region": "0,0,64,64"})
    assert_same(response, index.search(brick, region=(0, 0, 64, 64)))


@pytest.mark.parametrize(
    ("query", "body", "status", "words"),
    [
        ("", b"", 400, "either send an image"),
        ("key=a", UPLOAD, 400, "either send an image"),
        ("key=a", b"", 404, "no image has the key"),
        ("like=a", UPLOAD, 404, "no image has the key"),
        ("", b"not an image", 422, "the upload: not an image"),
        ("", UPLOAD[:900], 422, "cut short"),
        ("k=0", UPLOAD, 400, "k: "),
        ("k=1&k=2", UPLOAD, 400, "twice"),
        ("%ff=1", UPLOAD, 400, ": "),
        ("k=1001", UPLOAD, 400, "k: "),
        ("min_score=nan", UPLOAD, 400, "min_score"),
        ("wehre=lot=1", UPLOAD, 400, "wehre"),
        ("where=lot", UPLOAD, 400, "KEY=VALUE"),
        ("under=%00", UPLOAD, 400, "NUL"),
        ("region=1,2", UPLOAD, 400, "region"),
        ("region=%ff", UPLOAD, 400, "region"),
        ("region=0,0,999,64", UPLOAD, 400, "reaches outside"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_request_is_told_why(client, query, body, status, words):
    response = client.post(f"/api/search?{query}", content=body)
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_browsing_pages_past_removed_images(tmp_path):
    index = Index.create(tmp_path / "i", "nwst")
    rows = index.method.signatures([SAMPLE] * 9)
    index.add_signatures("a b b c d d d e f".split(), rows)  # noqa: SIM905
    index.remove("a", "d", "f")
    with serving(index) as client:
        first = client.get("/api/images?limit=2").json()
        last = client.get(f"/api/images?limit=2&start={first['next']}").json()
    assert [image["key"] for image in first["images"] + last["images"]] == ["b", "c", "e"]
    assert last["next"] is None


def test_thumbnails_of_any_name(client, photos, odd_names):
    for name in odd_names:
        path = photos / "gravel" / name
        key = quote(os.fsencode(path))
        response = client.get(f"/api/thumbnail?key={key}&box=16,32,64,48")
        assert response.headers["image-box"] == "16,32,64,48"
        shown = np.array(Image.open(io.BytesIO(response.content)).convert("L"), float)
        assert np.abs(shown - np.array(Image.open(path))[32:80, 16:80]).mean() < 4
        assert client.get(f"/api/search?key={key}").json()["hits"][0]["key"] == str(path)


def test_only_synced_files_are_ever_opened(client, photos):
    unsynced = shutil.copy(SAMPLE, photos / "later.png")
    real = quote(str(photos / "brick/brick-1.png"))
    assert client.get(f"/api/heatmap?key={real}&image={real}").status_code == 200
    for key in (SAMPLE, unsynced, f"{photos}/brick/../later.png", client.base_url.join("/health")):
        routes = "thumbnail?key=", "search?any_rotation=1&key=", f"heatmap?image={real}&key="
        for route in (*routes, f"heatmap?key={real}&image="):
            assert client.get(f"/api/{route}{quote(str(key))}").status_code == 404
    assert client.get("/static/%2e%2e/app.py").status_code == 404

    touched, swapped = photos / "grass/grass-5.png", photos / "grass/grass-6.png"
    os.utime(touched, (1, 1))
    swapped.unlink()
    swapped.symlink_to(unsynced)
    assert client.get("/api/thumbnail", params={"key": str(touched)}).status_code == 200
    assert "changed since" in client.get("/api/thumbnail", params={"key": str(swapped)}).text


def test_changes_need_a_writable_index(client, index, tmp_path):
    assert client.put("/api/images?key=a", content=UPLOAD).status_code == 403
    assert client.delete("/api/images", params={"key": str(SAMPLE)}).status_code == 403
    assert len(index) == client.get("/api/info").json()["images"] == 19

    own, key = Index.create(tmp_path / "i", "nwst"), {"key": shutil.copy(BRICK, tmp_path)}
    with serving(own) as writable:
        for meta, status in (("[", 400), ("[1]", 400), ('{"a": NaN}', 400), ('{"a": 1}', 204)):
            response = writable.put("/api/images", params={**key, "meta": meta}, content=UPLOAD)
            assert response.status_code == status
        (hit,) = own.search(SAMPLE)
        assert (hit.key, hit.meta, hit.distance) == (
            key["key"],
            {"a": 1},
            pytest.approx(0, abs=1e-3),
        )
        assert writable.get("/api/thumbnail", params=key).status_code == 404
        assert [writable.delete("/api/images", params=key).status_code for _ in "ab"] == [204, 404]
        assert len(own) == 0 and os.path.exists(key["key"])
        assert writable.get("/health").json() == {"status": "ok"}
        shutil.rmtree(own.path)
        assert writable.get("/health").status_code == 503


def test_metrics_count_by_route(index):
    with serving(index) as client:
        for body in (UPLOAD, UPLOAD, b"junk"):
            client.post("/api/search", content=body)
        families = text_string_to_metric_families(client.get("/metrics").text)
        values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["grainseek_requests_total", "search", "200"] == 2
    assert values["grainseek_requests_total", "search", "422"] == 1
    assert values["grainseek_request_seconds_count", "search"] == 3
    assert values["grainseek_images",] == 19


def test_the_manual_names_every_route_and_option(client):
    manual = (TEXTURES.parents[1] / "docs/service.md").read_text()
    words = set(re.findall(r"[\w/]+", manual))
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method, about in methods.items():
            assert f"`{method.upper()} {path}`" in manual
            assert {parameter["name"] for parameter in about.get("parameters", ())} <= words
