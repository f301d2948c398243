PYTHON ?= python3
BIN := .venv/bin
SOURCE := pilotfish lightning_modules datamodules callbacks

.PHONY: demo test lint benchmark

# sam2 is a source package that imports torch to build. Installing torch first, and building
# against it, spares a second download of several GB and a CUDA extension that we do not use.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip "setuptools>=77" wheel
	$(BIN)/pip install --quiet "torch>=2.13,<2.15" "torchvision>=0.28,<0.30"
	SAM2_BUILD_CUDA=0 PYTHONWARNINGS="ignore:Editable installation" \
		$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/lightning predict --config flair.yaml --output runs/demo/flair
	$(BIN)/lightning fit --config al_pipeline.yaml --output runs/demo/active_learning
	@echo
	@echo "Tracks:          runs/demo/flair/report.html and tracks.csv"
	@echo "Learning curve:  runs/demo/active_learning/rounds.csv"
	@echo "In the browser:  $(BIN)/pilotfish studio runs/demo/flair"
	@echo "Both:            $(BIN)/tensorboard --logdir runs/demo"

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check $(SOURCE) tests benchmarks
	$(BIN)/ruff format --check $(SOURCE) tests benchmarks
	$(BIN)/mypy pilotfish
	$(BIN)/lint-imports --no-cache

benchmark: .venv/installed
	$(BIN)/python benchmarks/tracking_speed.py --stock
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv/peers baal structlog h5py
	PYTHONPATH=.venv/peers $(BIN)/python benchmarks/scoring.py
	$(BIN)/python benchmarks/training.py
