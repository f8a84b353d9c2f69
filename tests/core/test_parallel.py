import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest

from crvdep.core.parallel import on_all_cores


@pytest.fixture(autouse=True)
def all_cores(monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)


def test_results_come_in_order():
    assert list(on_all_cores([partial(pow, k, 2) for k in range(40)])) == [k * k for k in range(40)]


def test_a_users_own_pool_starts_no_more_processes():
    """Its worker could not end until those had idled for five minutes."""
    code = "{*__import__('crvdep').core.parallel.on_all_cores([__import__('os').getpid] * 4)}"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(eval, code).result() == {pool.submit(os.getpid).result()}
