import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import psutil
import pytest

import crvdep
from crvdep.core.parallel import on_all_cores


@pytest.fixture(autouse=True)
def all_cores(monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)


def test_results_come_in_order():
    assert list(on_all_cores([partial(pow, k, 2) for k in range(40)])) == [k * k for k in range(40)]


def test_a_function_that_names_the_package_reaches_the_workers():
    assert list(on_all_cores([lambda: crvdep.Compound(2).phi] * 4)) == [2] * 4


def test_a_users_own_pool_starts_no_more_processes():
    """Its worker could not end until those had idled for five minutes."""
    code = "{*__import__('crvdep.core.parallel').core.parallel.on_all_cores([__import__('os').getpid] * 4)}"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(eval, code).result() == {pool.submit(os.getpid).result()}


@pytest.mark.skipif(sys.platform == "win32", reason="an orphan keeps the number of its parent there")
def test_workers_end_with_a_parent_that_is_killed():
    start = "import os; from crvdep.core.parallel import on_all_cores; [*on_all_cores([os.getpid] * 9)]"
    command = [sys.executable, "-uc", f"{start}; print(); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        workers = [child for child in psutil.Process(parent.pid).children() if "Loky" in str(child.cmdline())]
        parent.kill()
        assert workers
        parent.stdout.read()  # it ends once no worker holds the pipe
    assert all(not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE for worker in workers)
