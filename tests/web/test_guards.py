import io
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from PIL import Image

from samples import SAMPLE, grainseek_command
from servers import client_of, serving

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


def test_the_command_serves_a_folder_on_loopback_until_interrupted(photos, tmp_path):
    command = [sys.executable, "-m", "grainseek", "serve", photos, "--port", "0"]
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "GRAINSEEK_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as server:
        try:
            line = next(line for line in server.stderr if line.startswith("Serving"))
            url, port = re.fullmatch(
                r"Serving 18 images at (http://127.0.0.1:(\d+))\n", line
            ).groups()
            with client_of(url) as client:
                assert client.get("/api/info").status_code == 401
                client.headers["Authorization"] = f"Bearer {TOKEN}"
                hit = client.post("/api/search", content=UPLOAD).json()["hits"][0]
            assert os.path.dirname(hit["key"]) == str(photos / "gravel")
            assert "another --port" in grainseek_command("serve", photos, "--port", port).stderr
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read()


@pytest.mark.parametrize("options", [("--host", "0.0.0.0"), ("--allow-host", "search.example")])
def test_other_addresses_need_a_token(tmp_path, options):
    done = grainseek_command("serve", tmp_path / "none", "--port", 0, *options)
    assert (done.returncode, "needs a token" in done.stderr) == (2, True)


def test_a_missing_extra_says_how_to_install_it(tmp_path):
    code = "import sys, grainseek.cli; sys.modules['fastapi'] = None; grainseek.cli.main()"
    done = subprocess.run([sys.executable, "-c", code, "serve", tmp_path], capture_output=True)
    assert (done.returncode, b'pip install ".[serve]"' in done.stderr) == (1, True)
