PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data
WORK ?= results/measurements

.PHONY: demo test quick lint install wheel-check measurements benchmarks figures lock
.PHONY: gpu-check gpu-check-small

demo: install
	$(BIN)/wuglab run

# One thread for each of two processes is quickest on tiny models.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

test: install
	$(PYTEST)

quick: install
	$(PYTEST) -m "not real and not slow"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) scripts/check_python.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

wheel-check: install
	bash scripts/check_wheel.sh

# Every measured table in the docs.
figures: measurements benchmarks

measurements: install
	$(BIN)/python measurements/update_docs.py $(DATA) $(WORK) $(PARTS)

benchmarks: install
	$(BIN)/python benchmarks/paper.py $(DATA)/kim-smolensky
	$(BIN)/python benchmarks/full_path.py $(DATA)/kim-smolensky
	$(BIN)/python benchmarks/learners.py
	$(BIN)/python benchmarks/large_model.py
	$(BIN)/python benchmarks/scale.py $(DATA)/ud/en_ewt-ud-dev.conllu
	$(BIN)/python benchmarks/sweep.py $(DATA)/kim-smolensky
	$(BIN)/python benchmarks/scoring.py $(DATA)/ud
	$(BIN)/python benchmarks/asking.py $(DATA)/ud
	$(BIN)/python benchmarks/chimeras.py $(DATA)/chimeras
	$(BIN)/python benchmarks/edits.py
	$(BIN)/python benchmarks/again.py
	$(BIN)/python benchmarks/features.py $(DATA)/ud

# These install nothing, so that they need no network. They take the Python in BIN, or else PYTHON.
GPU_CHECK = PYTHONPATH="$${PYTHONPATH:+$$PYTHONPATH:}$(CURDIR)/src" \
	$(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu/check.py $(if $(DEVICE),--device $(DEVICE))

gpu-check:
	$(GPU_CHECK)

gpu-check-small:
	$(GPU_CHECK) --small

# GPU libraries differ by platform, so they are left for torch to choose.
lock:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable '.[dev]'
	echo '# The versions that make installs. To renew them: make lock' > requirements.lock
	$(BIN)/pip freeze --exclude-editable | grep -vE '^(nvidia|cuda|triton)' | sed 's/+.*//' >> requirements.lock
