"""The command."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from samples import SAMPLE, grainseek_command
from servers import client_of

UPLOAD = SAMPLE.read_bytes()
PROXIED = {"X-Forwarded-For": "127.0.0.1"}  # so that it is not taken for the server's own user


@contextmanager
def served(*arguments, **env):
    command = [sys.executable, "-m", "grainseek", "serve", *arguments, "--port", "0"]
    options = {"stderr": subprocess.PIPE, "text": True, "env": os.environ | env}
    # A shell's background jobs ignore interrupts, and pass that on.
    with subprocess.Popen(["env", "--default-signal=INT", *command], **options) as own:
        try:
            yield own, next(line for line in own.stderr if line.startswith("Serving"))
        finally:
            own.send_signal(signal.SIGINT)
        assert "Traceback" not in own.stderr.read()


def test_a_folder_is_served_to_its_user_and_by_the_link(photos, tmp_path):
    with served(photos, GRAINSEEK_CACHE=str(tmp_path)) as (_, line):
        pattern = r"Serving 18 images at (http://127.0.0.1:(\d+))/#token=(\S{32})\n"
        url, port, secret = re.fullmatch(pattern, line).groups()
        with client_of(url) as client:
            hit = client.post("/api/search", content=UPLOAD).json()["hits"][0]
            assert client.get("/api/info", headers=PROXIED).status_code == 401
            client.headers["Authorization"] = f"Bearer {secret}"
            assert client.get("/api/info", headers=PROXIED).status_code == 200
        assert os.path.dirname(hit["key"]) == str(photos / "gravel")
        assert "another --port" in grainseek_command("serve", photos, "--port", port).stderr


def test_several_processes_share_the_load_and_the_metrics(index):
    options = "--processes", "2", "--allow-origin", "https://shop.example"
    with served(index.path, *options, GRAINSEEK_TOKEN="a-token-for-tests") as (server, line):
        assert "a-token" not in line and "are public" in server.stderr.readline()

        def ask(method, path, **sent):
            with client_of(line.split()[-1]) as client:  # a new connection, for the next process
                client.headers["Authorization"] = "Bearer a-token-for-tests"
                return client.request(method, path, **sent).raise_for_status()

        for _ in range(4):
            hits = ask("POST", "/api/search", content=UPLOAD).json()["hits"]
            assert [hit["key"] for hit in hits] == [hit.key for hit in index.search(SAMPLE)]
        assert 'route="search",status="200"} 4.0' in ask("GET", "/metrics").text
        killed, _ = psutil.Process(server.pid).children()
        killed.kill()
        while killed.status() != psutil.STATUS_ZOMBIE or killed.num_threads() > 1:
            pass
        assert [ask("GET", "/api/info").json()["images"] for _ in range(2)] == [19, 19]
        children = psutil.Process(server.pid).children()
    assert len(children) == 2 and not any(child.is_running() for child in children)


@pytest.mark.parametrize("options", [("--host", "0.0.0.0"), ("--allow-host", "search.example")])
def test_other_addresses_need_a_token(tmp_path, options):
    done = grainseek_command("serve", tmp_path / "none", "--port", 0, *options)
    assert (done.returncode, "needs a token" in done.stderr) == (2, True)


def test_a_missing_extra_says_how_to_install_it(tmp_path):
    code = "import sys, grainseek.cli; sys.modules['fastapi'] = None; grainseek.cli.main()"
    done = subprocess.run([sys.executable, "-c", code, "serve", tmp_path], capture_output=True)
    assert (done.returncode, b'pip install ".[serve]"' in done.stderr) == (1, True)
