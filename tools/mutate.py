"""Try a seeded sample of mutmut's mutants, one at a time, in a copy of the project under `mutants/`.

`mutmut run` takes no sample and skips decorated functions, such as cached properties. So mutmut only
proposes the mutants here. Each meets the tests that reach its statement, cheapest first, up to a budget.
"""

import argparse
import ast
import hashlib
import importlib
import json
import os
import random
import re
import resource
import shutil
import signal
import sys
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import coverage
import pytest
from mutmut.mutation.file_mutation import create_mutations

ROOT = Path(__file__).resolve().parents[1]
COPY = ROOT / "mutants"
CONFIG = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mutmut"]
SOURCES = sorted(path for pattern in CONFIG["only_mutate"] for path in ROOT.glob(pattern + ".py"))
#: Files and functions that serve only posteriors.
LEFT_OUT = {"latent", "_latent", "_nodes", "_partners"}  # folders and functions
SLOW = 2  # seconds after which the baseline leaves a test, and ranks it as if it took ten times as long


def mutants():
    """Each mutant's file, line, lines of its statement, and a function that gives the changed source."""
    for path in (path for path in SOURCES if path.parent.name not in LEFT_OUT):
        source = path.read_text()
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
        hidden = re.sub(r"(?m)^( *)@(?=cached_property|property|lru_cache)", r"\1#@", source)
        module, mutations, *_ = create_mutations(str(path), hidden)
        for m in mutations:
            function = getattr(m.contained_by_top_level_function, "name", None)
            if function is None or function.value in LEFT_OUT:
                continue

            def changed(module=module, m=m):
                return module.deep_replace(m.original_node, m.mutated_node).code.replace("#@", "@")

            line = m.source_span.start_line
            own = max((n for n in nodes if n.lineno <= line <= n.end_lineno), key=lambda n: n.lineno)
            yield str(path.relative_to(ROOT)), line, set(range(own.lineno, own.end_lineno + 1)), changed


def forked(function, *arguments):
    """The function's result, from a process that imports the library afresh; None if that process dies."""
    result = COPY / "result.json"
    result.unlink(missing_ok=True)
    if not (pid := os.fork()):
        try:
            log = os.open(COPY / "pytest.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            os.dup2(log, 1), os.dup2(log, 2)
            result.write_text(json.dumps(function(*arguments)))
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    return json.loads(result.read_text()) if result.exists() else None


def profile(file):
    """The seconds that each test takes, and the lines that it reaches. All must pass."""
    tracer, tests = coverage.Coverage(data_file=None, include=[f"{COPY}/crvdep/*"]), {}

    class Watch:
        def pytest_runtest_logstart(self, nodeid):
            tracer.switch_context(nodeid)

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_call(self):
            signal.signal(signal.SIGPROF, lambda *_: pytest.skip("slow"))
            signal.setitimer(signal.ITIMER_PROF, SLOW)
            try:
                return (yield)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)

        def pytest_runtest_logreport(self, report):
            tests.setdefault(report.nodeid, {"seconds": 0, "lines": defaultdict(list)})
            tests[report.nodeid]["seconds"] += 10 * SLOW if report.skipped else report.duration

    with tracer.collect():
        assert pytest.main(["-q", file], [Watch()]) == 0
    assert Path(sys.modules["crvdep"].__file__).is_relative_to(COPY)
    for source in (str(path.relative_to(ROOT)) for path in SOURCES):
        for line, names in tracer.get_data().contexts_by_lineno(str(COPY / source)).items():
            for name in filter(None, names):
                tests[name]["lines"][source].append(line)
    return tests


def baseline():
    tests, library = {}, b"".join(path.read_bytes() for path in SOURCES)
    for folder in CONFIG["pytest_add_cli_args_test_selection"]:
        for file in sorted(Path(folder).glob("test_*.py")):
            stored = COPY / f"{hashlib.sha256(library + file.read_bytes()).hexdigest()[:16]}.json"
            if not stored.exists():
                found = forked(profile, str(file)) or sys.exit(f"{file} fails: see {COPY / 'pytest.log'}")
                stored.write_text(json.dumps(found))
            tests |= json.loads(stored.read_text())
    return tests


def choose(tests, file, lines, budget):
    """One case of each test comes before any second case. The first is taken whatever it costs."""
    reach = [name for name, test in tests.items() if lines.intersection(test["lines"].get(file, ()))]
    cases, ranked, chosen = Counter(), [], []
    for seconds, name in sorted((tests[name]["seconds"], name) for name in reach):
        cases[function := name.partition("[")[0]] += 1
        ranked.append(((seconds + 0.01) * cases[function], seconds, name))
    for _, seconds, name in sorted(ranked):
        if seconds <= budget or not chosen:
            chosen.append(name)
            budget -= seconds
    return chosen


def attempt(names, limit):
    """The first of these tests to fail, or an empty string."""
    sys.dont_write_bytecode, failed = True, []
    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    signal.setitimer(signal.ITIMER_PROF, limit)

    class Watch:
        def pytest_collection_modifyitems(self, items):
            by_name = {item.nodeid: item for item in items}
            items[:] = [by_name[name] for name in names if name in by_name]

        def pytest_runtest_logreport(self, report):
            if report.failed:
                failed.append(report.nodeid)

        pytest_collectreport = pytest_runtest_logreport

    for file in dict.fromkeys(name.partition("::")[0] for name in names):
        if status := pytest.main(["-xq", "--tb=no", "--assert=plain", file], [Watch()]):
            return failed[0] if failed else f"pytest ended with {status}"
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--budget", type=float, default=3, help="seconds of tests for each mutant")
    parser.add_argument("--only", type=int, nargs="+", help="places in the sample, to try survivors again")
    options = parser.parse_args()
    os.chdir(ROOT)
    every = list(mutants())
    random.Random(options.seed).shuffle(every)
    for folder in ("crvdep", "tests", "book"):
        shutil.rmtree(COPY / folder, ignore_errors=True)
        shutil.copytree(folder, COPY / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy("pyproject.toml", COPY)
    os.chdir(COPY)
    sys.path.insert(0, str(COPY))
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("scipy.stats", "scipy.signal", "ot", "mpmath", "pandas", "matplotlib.pyplot"):
        importlib.import_module(name)  # once, and not in every fork
    tests, tally = baseline(), Counter()
    print(f"{len(every)} mutants, {len(tests)} tests", flush=True)
    for place in options.only or range(min(options.size, len(every))):
        file, line, lines, changed = every[place]
        old, new = (ROOT / file).read_text(), changed()
        names = choose(tests, file, lines, options.budget)
        Path(file).write_text(new)
        limit = 10 + 3 * sum(tests[name]["seconds"] for name in names)
        killer = forked(attempt, names, limit) if names else ""
        shutil.copy2(ROOT / file, file)
        outcome = "stopped" if killer is None else "killed" if killer else "survived"
        tally[outcome] += 1
        print(place, outcome, f"{file}:{line}", killer or f"{len(names)} tests", flush=True)
        if not killer:
            for sign, one, other in (("-", old, new), ("+", new, old)):
                for text in Counter(one.splitlines()) - Counter(other.splitlines()):
                    print("   ", sign, text.strip(), flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main()
