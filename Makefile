ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
# The sources and the outputs have Greek letters, which Windows would read in its own code page.
export PYTHONUTF8 := 1
LOCK ?= requirements.lock
CHAPTERS ?= $(wildcard book/*.ipynb)
# Two test workers with a thread pool each would only slow one another.
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: book pdf has-tex test long-test browser-test wheel-test release-test lowest-test interop-test range-test soak lab lint bench refresh lock

book: .venv/.with-book
	$(BIN)/jupyter-book build . --all --warningiserror --nitpick --keep-going

pdf: has-tex .venv/.with-book
	$(BIN)/jupyter-book build . --builder latex --path-output _build/pdf --all --warningiserror --nitpick --keep-going
	latexmk -cd -xelatex -silent -Werror -halt-on-error _build/pdf/_build/latex/crvdep.tex
	cp _build/pdf/_build/latex/crvdep.pdf _build/crvdep.pdf

has-tex:
	@command -v xelatex >/dev/null && command -v latexmk >/dev/null || { \
	  echo "make pdf needs XeLaTeX and latexmk. On Debian or Ubuntu:"; \
	  echo "  sudo apt install texlive-xetex texlive-latex-extra texlive-fonts-recommended latexmk xindy fonts-freefont-otf fonts-dejavu-core tex-gyre"; \
	  exit 1; } >&2

test: .venv/.with-book .venv/.with-test
	$(BIN)/pytest --nbval -n 2 --dist loadfile --no-loadscope-reorder -m "not long"

long-test: .venv/.with-book .venv/.with-test
	$(BIN)/pytest -n 2 --dist worksteal -m long tests

browser-test: book .venv/.with-test .venv/.with-browser
	$(BIN)/pytest tests/browser

wheel-test:
	PYTHON=$(PYTHON) bash tools/try_wheel.sh

release-test: .venv/.with-book .venv/.with-test
	bash tools/try_releases.sh

lowest-test:
	bash tools/try_lowest.sh $(TESTS)

range-test: .venv/.with-book
	$(BIN)/python tools/try_ranges.py $(RANGES)

soak: .venv/.with-book .venv/.with-test
	PYTHONPATH=tests $(BIN)/python -m soak $(SOAK)

interop-test:
	bash tools/try_interop.sh

lab: .venv/.with-book .venv/.with-lab
	$(BIN)/jupyter-lab book

lint: .venv/.with-book .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.with-book
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/fits.py speed

refresh: .venv/.with-book
	$(BIN)/python tools/refresh.py $(CHAPTERS)

lock:
	uv pip compile pyproject.toml --universal --python-version 3.11 --all-extras --no-annotate --no-header -q -o requirements.lock

test long-test release-test: export JUPYTER_DEFAULT_PROVISIONER_NAME := crvdep-sockets
# The two workers have the cores, so a fit starts no processes. The long tests leave that on, to try it.
test release-test: export LOKY_MAX_CPU_COUNT := 1
# Its runs are forks that end abruptly, and would leave a fit's processes behind.
range-test: export LOKY_MAX_CPU_COUNT := 1

.venv/pyvenv.cfg:
	@$(PYTHON) -c "import sys; sys.version_info < (3, 11) and sys.exit('crvdep needs Python 3.11 or later: set PYTHON')"
	@$(PYTHON) -c "import sys; sys.version_info < (3, 15) or print('POT has no wheel for this Python, so it needs a C++ compiler. Or set PYTHON to 3.11 to 3.14.')"
	$(PYTHON) -m venv .venv

.venv/.with-%: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --constraint $(LOCK) --editable ".[$*]"
	@$(BIN)/python -c "import pathlib; pathlib.Path('$@').touch()"
