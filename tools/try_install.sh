#!/usr/bin/env bash
# Install into a clean environment outside the checkout, then index and search there.
#     tools/try_install.sh wheel|git [PYTHON]
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
uv=${UV:-uv}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

if [ "$1" = wheel ]; then
    "$uv" build --quiet --wheel --out-dir . "$project"
    source=$(echo ./*.whl)
else
    source="git+file://$project"
fi
"$uv" venv --quiet --python "${2:-python3}" env
"$uv" pip install --quiet --python env "$source"

env/bin/python --version
time env/bin/grainseek index stones.idx "$project/examples/textures"
time env/bin/grainseek search stones.idx "$project/examples/sample.png" -k 1 | tee hits
grep -q 'gravel-' hits
# No extras were installed, so this has to say how to get one.
env/bin/grainseek serve stones.idx 2>message && exit 1
grep -F '[serve]' message
