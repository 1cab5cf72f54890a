import io
import os
import socket
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

from grainseek import Index
from grainseek.web.peers import user_at
from samples import SAMPLE
from servers import serving

UPLOAD = SAMPLE.read_bytes()
TOKEN = "a-token-for-tests"


def half_sent(client, length=1000):
    """A connection whose upload has begun, and stalls."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 60)
    head = f"POST /api/search HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\nx"
    connection.sendall(head.encode())
    return connection


def wait_for_load(client, count):
    for _ in range(2000):
        if f"grainseek_requests_in_progress {count}.0" in client.get("/metrics").text:
            return
        time.sleep(0.01)
    pytest.fail(f"never {count} requests in progress")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:8"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
    ids=str,
)
def test_foreign_hosts_and_origins_are_refused(client, headers, status):
    assert client.get("/api/info", headers=headers).status_code == status


def test_a_token_guards_all_that_tells_of_the_index(index):
    with serving(index, token=TOKEN, allowed_hosts=("search.example",)) as client:
        for path, methods in client.get("/openapi.json").json()["paths"].items():
            for method in methods:
                assert client.request(method, path).status_code == (
                    200 if path == "/health" else 401
                )
        for given, status in ((TOKEN, 200), (TOKEN[:-1], 401), ("é", 401)):
            headers = {"Authorization": f"Bearer {given}".encode(), "Host": "search.example"}
            headers["Origin"] = "https://search.example"
            assert client.get("/api/info", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "textures.test:8443", "Origin": "https://textures.test:8443"}, 200),
        ({"Host": "textures.test", "Origin": "https://textures.test:8443"}, 200),
        ({"Host": "textures.test:8443", "Origin": "https://textures.test:9"}, 403),
    ],
    ids=str,
)
def test_a_proxys_name_may_have_a_port(index, headers, status):
    with serving(index, token=TOKEN, allowed_hosts=("textures.test:8443",)) as client:
        headers = {"Authorization": f"Bearer {TOKEN}", **headers}
        assert client.get("/api/info", headers=headers).status_code == status


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_system_names_the_user_of_an_open_connection_only(host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        server = listener.getsockname()[:2]
        with socket.create_connection(server) as connection:
            client = connection.getsockname()[:2]
            assert user_at(client, server) == os.geteuid()
        assert user_at(client, server) is None
        assert user_at(server, (host, 1)) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_needs_the_links_secret(index):
    def status(path, *options):
        command = [
            "curl",
            "-qs",
            "--noproxy",
            "*",
            "-o",
            os.devnull,
            "-w",
            "%{http_code}",
            *options,
        ]
        return int(subprocess.check_output([*command, str(client.base_url.join(path))], user=65534))

    with serving(index, secret=TOKEN) as client:
        assert [status(path) for path in ("/api/images", "/metrics", "/health")] == [401, 401, 200]
        assert status("/api/images", "-H", f"Authorization: Bearer {TOKEN}") == 200
        assert status("/api/images", "-H", "Authorization: Bearer guessed") == 401


def test_the_owner_is_let_in_unless_a_proxy_speaks_for_others(client):
    assert client.get("/api/info", headers={"Authorization": "Bearer old"}).status_code == 200
    assert client.get("/api/info", headers={"X-Forwarded-For": "127.0.0.1"}).status_code == 401


def test_large_uploads_are_refused_before_they_are_read(index):
    wide = io.BytesIO()
    Image.new("1", (2000, 1000)).save(wide, "PNG")
    with serving(index, megabytes=0.05, megapixels=1) as client:
        with half_sent(client, 10**9) as connection:
            assert connection.recv(99).startswith(b"HTTP/1.1 413")
        undeclared = client.post("/api/search", content=iter([bytes(30_000)] * 2))
        assert (undeclared.status_code, "0.05 MB" in undeclared.text) == (413, True)
        for sent in ({"content": wide.getvalue()}, {"files": {"image": UPLOAD, "like": wide}}):
            response = client.post("/api/search", **sent)
            assert (response.status_code, "2000 x 1000" in response.text) == (413, True)
        assert client.post("/api/search", content=UPLOAD).status_code == 200


def test_overload_gets_a_503_and_passes(index):
    with serving(index, workers=1, queue=2) as client:
        with ExitStack() as stack:
            for _ in range(3):
                stack.enter_context(half_sent(client))
            wait_for_load(client, 3)
            refused = client.post("/api/search", content=UPLOAD)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert client.get("/health").status_code == 200
        wait_for_load(client, 0)
        assert client.post("/api/search", content=UPLOAD).status_code == 200


def test_a_stalled_upload_loses_its_slot(index):
    with serving(index, upload_seconds=0.05) as client, half_sent(client) as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 408")


def test_abandoned_work_stops(tmp_path):
    (tmp_path / "in").mkdir()
    wall = tmp_path / "in/wall.bmp"
    Image.fromarray(np.tile(Image.open(SAMPLE), (20, 20))).save(wall)
    index = Index.create(tmp_path / "i", "nwst")
    index.sync(wall.parent)
    with serving(index) as client:
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            query = f"key={wall}&image={wall}&any_rotation=true"
            connection.sendall(
                f"GET /api/heatmap?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
            )
            wait_for_load(client, 1)
        wait_for_load(client, 0)
        assert 'route="heatmap_by_key",status="499"} 1.0' in client.get("/metrics").text
