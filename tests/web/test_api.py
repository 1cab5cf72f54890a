import csv
import io
import json
import os
import random
import re
import shutil
from dataclasses import asdict
from urllib.parse import quote, urljoin

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from grainseek import Index, Inspector, classify
from grainseek.images.drawings import is_drawing
from grainseek.query.request import Options
from grainseek.web import answers
from grainseek.web.app import create_app
from grainseek.web.parameters import Search
from samples import SAMPLE, TEXTURES
from servers import running, serving

UPLOAD = SAMPLE.read_bytes()
BRICK, GRASS = TEXTURES / "brick/brick-1.png", TEXTURES / "grass/grass-2.png"


def assert_same(response, hits, offset=0, name="hits"):
    assert response.status_code == 200, response.text
    found = response.json()[name]
    assert {*found[0]} == {*answers.RankedHit.model_fields}
    assert [hit.pop("rank") - offset for hit in found] == list(range(1, len(hits) + 1))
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
        {"offset": 4, "k": 3},
        {"places": True},
    ],
    ids=str,
)
def test_an_upload_finds_what_python_finds(client, index, options):
    response = client.post("/api/search", params=options, content=UPLOAD)
    assert_same(response, index.search(SAMPLE, **options), options.get("offset", 0))


def test_every_option_is_a_parameter():
    assert {*Search.model_fields} == {*Options.__annotations__, "k", "key"}


def test_classify_votes_as_python_does(client, index):
    for options in ({}, {"label": "lot", "k": 3}):
        response = client.post("/api/classify", params=options, content=UPLOAD)
        found = classify(index, SAMPLE, **options)
        assert_same(response, found.neighbors, name="neighbors")
        answer = answers.Classification.model_validate(response.json())
        assert (answer.label, [*map(dict, answer.votes)]) == (
            found.label,
            [*map(asdict, found.votes)],
        )


def test_an_image_is_inspected_against_good_parts(tmp_path):
    good = Index.create(tmp_path / "good", "nwst")
    good.sync(TEXTURES / "grass")
    spoiled = Image.open(GRASS)
    spoiled.paste(255, (100, 20, 140, 60))
    spoiled.save(path := tmp_path / "spoiled.png")
    with serving(good) as client:
        answer = client.post("/api/inspect?false_alarms=0.2", content=path.read_bytes()).json()
        assert client.post("/api/inspect?false_alarms=2", content=UPLOAD).status_code == 400
    found = json.loads(json.dumps(asdict(Inspector(good).check(path, 0.2))))
    assert answer["flagged"] and {"key": str(path), **answer} == found
    assert {*answer} == {*answers.Finding.model_fields}


def test_an_unknown_field_is_named(client):
    for response in (
        client.post("/api/search?where=lott=1", content=UPLOAD),
        client.post("/api/search?group_by=lott", content=UPLOAD),
        client.get("/api/images?where=lott=1"),
    ):
        assert response.json()["notes"] == ["No image has the field 'lott'. The nearest is 'lot'."]


def test_regions_folders_forms_and_keys(client, index, photos):
    brick, grass = (str(photos / f"{kind}/{kind}-1.png") for kind in ("brick", "grass"))
    options = {"under": str(photos / "brick"), "exclude": [brick]}
    response = client.post("/api/search", params={"region": "8,0,96,64", **options}, content=UPLOAD)
    assert_same(response, index.search(SAMPLE, region=(8, 0, 96, 64), **options))

    response = client.post("/api/search", params={"within": [brick, grass]}, content=UPLOAD)
    assert_same(response, index.search(SAMPLE, within=[brick, grass]))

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
        ("under=%00", UPLOAD, 400, "under"),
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


@pytest.mark.parametrize("removed", ["ab", "abcd", "abe", "bdfh"])
def test_browsing_goes_on_across_a_compaction(tmp_path, removed):
    index = Index.create(tmp_path / "i", "nwst")
    index.add_signatures("a b b c d e f f g h i".split(), index.method.signatures([SAMPLE] * 11))  # noqa: SIM905
    with serving(index) as client:
        first = client.get("/api/images?limit=4").json()
        index.remove(*removed)
        index.compact()
        rest = client.get("/api/images", params={"start": first["next"]}).json()["images"]
    assert [image["key"] for image in rest] == [key for key in "efghi" if key not in removed]


def test_filters_can_be_discovered_and_apply_to_the_collection(client, photos):
    lot, _ = answers.Fields.model_validate(client.get("/api/fields").json()).fields
    assert (lot.name, lot.kind, lot.common, lot.range) == (
        "lot",
        "number",
        [(0, 3), (1, 3)],
        (0, 1),
    )
    kinds = [{"path": f"{photos}/{kind}", "images": 6} for kind in ("brick", "grass", "gravel")]
    assert client.get("/api/folders").json() == {"path": str(photos), "folders": kinds}
    above = client.get("/api/folders", params={"under": str(photos.parent)}).json()
    assert above["folders"] == [{"path": str(photos), "images": 18}]
    page = client.get("/api/images", params={"where": "lot=1", "under": photos / "brick"}).json()
    assert sorted(os.path.basename(image["key"]) for image in page["images"]) == [
        f"brick-{number}.png" for number in (1, 3, 5)
    ]
    assert page["total"] == 3


def test_any_part_of_a_file_or_an_upload_is_drawn(client, photos):
    expected = np.array(Image.open(BRICK))[100:110, 20:60]
    for response in (
        client.get(
            "/api/view", params={"key": photos / "brick/brick-1.png", "box": "20,100,40,10"}
        ),
        client.post("/api/view?box=20,100,40,10", content=BRICK.read_bytes()),
    ):
        shown = np.array(Image.open(io.BytesIO(response.content)).convert("L"), float)
        assert np.abs(shown - expected).mean() < 4


def test_hits_are_exported_as_they_were_answered(client):
    answer = client.post("/api/search?k=19", content=UPLOAD)
    table = client.post("/api/export?format=csv&name==1", files={"hits": answer.content})
    rows = [*csv.DictReader(io.StringIO(table.content.decode("utf-8-sig")))]
    assert [float(row["score"]) for row in rows] == [hit["score"] for hit in answer.json()["hits"]]
    assert rows[0]["query"] == "'=1"

    hit = answer.json()["hits"][0]
    forged = json.dumps({"hits": [hit, hit | {"key": str(SAMPLE), "file": True}]}).encode()
    drawn = client.post("/api/export?format=png", files={"hits": forged, "image": UPLOAD}).content
    row = np.array(Image.open(io.BytesIO(drawn)).convert("L"))[90]
    sample, first, unsynced = (cell[50:-50].std() for cell in np.array_split(row, 3))
    assert min(sample, first) > 10 and unsynced == 0 and is_drawing(drawn)


def test_odd_arguments_never_fail_the_server(index, photos):
    odd = [
        "",
        " ",
        "-1",
        "0",
        "1",
        "nan",
        "inf",
        "1e999",
        "9" * 30,
        "true",
        "%00",
        "%ff",
        "%ed%a0%80",
    ]
    odd += ["..", "/", "~", "a=", "lot>x", "lot=1..", "0,0,0,0", "0,0,64,64", "999999999,0,1,1"]
    odd += ["e30", "WyIiLC0xLCIiLCIiXQ", "csv", "png", "x" * 600, "lot", "{}", "a%23xywh=0,0,0,0"]
    keys = [quote(str(key)) for key in (photos / "brick/brick-1.png", SAMPLE)]
    bodies = [{"content": body} for body in (UPLOAD, UPLOAD, b"", b"{")]
    bodies += [{"files": {"image": UPLOAD, "hits": b'{"hits": [{}]}'}}, {"files": {"like": b""}}]
    rng = random.Random(0)
    with serving(index) as client:
        for path, methods in client.get("/openapi.json").json()["paths"].items():
            for method, about in methods.items():
                names = [parameter["name"] for parameter in about.get("parameters", ())]
                for _ in range(6 * len(names)):
                    needed = {"image", "key" if method == "get" else ""}.intersection(names)
                    given = {name: rng.choice(keys) for name in sorted(needed)}
                    given[rng.choice(names)] = rng.choice(odd + keys)
                    url = path + "?" + "&".join(map("=".join, given.items()))
                    response = client.request(method, url, **rng.choice(bodies))
                    assert response.status_code < 500, (method, url)
                    assert response.is_success or response.json()["detail"]


def test_a_lifespan_may_run_twice(index):
    app = create_app(index)
    for _ in range(2):
        with running(app, lifespan="on") as client:
            assert client.post("/api/search", content=UPLOAD).json()["hits"]


def test_a_redirect_keeps_a_proxys_scheme_and_prefix(client):
    for path in ("docs/", "api/info/?a=1"):
        moved = urljoin(f"https://a.example/b/{path}", client.get(path).headers["location"])
        assert moved == "https://a.example/b/" + path.replace("/?", "?").removesuffix("/")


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
        routes = (
            "thumbnail?key=",
            "view?key=",
            "search?any_rotation=1&key=",
            f"heatmap?image={real}&key=",
        )
        for route in (*routes, f"heatmap?key={real}&image="):
            assert client.get(f"/api/{route}{quote(str(key))}").status_code == 404
    assert client.get("/static/%2e%2e/app.py").status_code == 404

    touched, swapped = photos / "grass/grass-5.png", photos / "grass/grass-6.png"
    os.utime(touched, (1, 1))
    swapped.unlink()
    swapped.symlink_to(unsynced)
    assert client.get("/api/thumbnail", params={"key": str(touched)}).status_code == 200
    assert "changed since" in client.get("/api/thumbnail", params={"key": str(swapped)}).text


def test_changes_need_a_writable_index(client, index, photos, tmp_path):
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
        own.sync(photos / "brick")
        taken = {"key": photos / "brick/brick-1.png"}
        assert writable.put("/api/images", params=taken, content=UPLOAD).status_code == 409
        assert writable.get("/api/thumbnail", params=taken).status_code == 200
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


def test_every_route_is_in_the_manual_and_all_of_it_is_explained(client):
    manual = (TEXTURES.parents[1] / "docs/service.md").read_text()
    spec = client.get("/openapi.json").json()
    for path, methods in spec["paths"].items():
        for method, about in methods.items():
            assert re.search(rf"{method.upper()}[A-Z`, ]* `?{path}`", manual), (method, path)
            assert all(
                one["description"] and "example" in one for one in about.get("parameters", ())
            )
    for shape in spec["components"]["schemas"].values():
        assert all(field["description"] for field in shape["properties"].values())
    answers.Info.model_validate(client.get("/api/info").json())
