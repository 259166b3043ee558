# Needs Python 3.11 or later, make and git, and npm for `lint`. Uses uv when it is installed.
PYTHON ?= python3
BIN := .venv/bin
BIOME_VERSION := 2.6.11
BIOME := .venv/biome-$(BIOME_VERSION)

# Without saved bytecode, each process that a test starts compiles Moot again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-full test-live lint lock cluster bench

run:
	@echo "While you wait, read what strong models made of a debate: examples/free-threading/decision.md" >&2
	@$(MAKE) --silent .venv/run
	$(BIN)/python -m runtime configs/four_position.toml $(ARGS)

# A file stays with one worker, so that its shared debates are held once.
test: .venv/dev
	$(BIN)/python -m pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

# Real models, servers, a browser, a cluster, packaging, kill loops, sweeps and full-length debates.
# The third worker uses the cores while the cluster's tests wait.
test-full: .venv/dev
	$(BIN)/python -m pytest -n 3 --dist loadgroup -m slow $(ARGS)

# Calls each provider whose key is set, or the specs in ARGS. It is billed.
test-live: .venv/dev
	$(BIN)/python -m tests.live.check $(ARGS)

lint: .venv/dev $(BIOME)/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.check_imports
	$(BIN)/skillsaw lint --strict --quiet . plugin
	$(BIOME)/node_modules/.bin/biome ci --error-on-warnings

cluster: .venv/dev
	$(BIN)/python -m scripts.cluster $(ARGS)

bench: .venv/bench/ready
	.venv/bench/bin/python -m benchmarks $(ARGS)

lock:
	uv export --quiet --all-extras --no-emit-project --no-header --no-hashes --no-annotate -o requirements.lock

ifneq ($(shell command -v uv),)
VENV := uv venv --quiet --allow-existing --python $(PYTHON) .venv
INSTALL := uv pip install --quiet --compile-bytecode --python $(BIN)/python
else
VENV := $(PYTHON) -m venv .venv
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
endif

.venv/run: pyproject.toml requirements.lock
	$(VENV)
	$(INSTALL) -c requirements.lock -e ".[local,openai]"
	touch $@

.venv/dev: pyproject.toml requirements.lock
	$(VENV)
	$(INSTALL) -r requirements.lock -e .
	touch $@ .venv/run

$(BIOME)/ready: | .venv/dev
	npm install --loglevel=error --no-audit --no-fund --no-save --prefix $(BIOME) @biomejs/biome@$(BIOME_VERSION)
	touch $@

# The peers get an environment of their own, because one needs an older protobuf than the lock's.
.venv/bench/ready: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv/bench
	grep -v '^protobuf==' requirements.lock > .venv/bench/requirements.txt
	.venv/bench/bin/pip install --quiet 'pip>=25.1'
	.venv/bench/bin/pip install --quiet -r .venv/bench/requirements.txt --group bench -e .
	touch $@
