# Needs only Python 3.15 and make. uv goes into .tools, and the locked packages into .venv.
# `lint` also needs Node.js 26, for the web page's scripts.
UV := .tools/bin/uv
RUN := $(UV) run --locked

.PHONY: demo test lint wheel-test

demo: $(UV)
	$(RUN) --no-dev grainseek search examples/textures examples/sample.png --sheet demo.png
	@echo "The same hits as a picture: demo.png"

test: $(UV)
	$(RUN) pytest -q -n 2 --dist loadfile

lint: $(UV) node_modules
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	npm run --silent lint

wheel-test: $(UV)
	UV=$(abspath $(UV)) tools/try_install.sh wheel

node_modules: package-lock.json
	npm ci --engine-strict --ignore-scripts
	touch node_modules

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.14'
