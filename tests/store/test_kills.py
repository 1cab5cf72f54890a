import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parents[2] / "tools/kill_index.py"


def test_real_kills_lose_nothing_that_was_committed(tmp_path):
    command = [sys.executable, TOOL, tmp_path / "work", "--kills", "5"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.startswith("5 kills, nothing lost"), done.stderr
