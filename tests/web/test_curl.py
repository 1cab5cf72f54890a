"""The requests in docs/service.md run as written."""

import json
import shutil
import subprocess

import pytest

from samples import EXAMPLES, doc_commands


@pytest.mark.skipif(not shutil.which("curl"), reason="no curl on PATH")
def test_curl(client):
    first, second = doc_commands("service.md", "curl")
    for words in (first, second):
        own = [word.replace(":8000", f":{client.base_url.port}") for word in words]
        answer = subprocess.check_output([*own, "--silent", "--noproxy", "*"], cwd=EXAMPLES.parent)
        assert json.loads(answer)["hits"][0]["rank"] == 1
