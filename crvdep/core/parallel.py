"""Independent tasks on all the cores. Each brings its own seed, so the result does not depend on how many."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Result = TypeVar("Result")
_BATCHES = 3  # for each core: few, since each is a message, but enough to even out their times
_LARGEST_BATCH = 16  # the results of a batch are in memory together


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, so each of them watches it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_all_cores(tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Their results, in order. The processes take a second to start, and then serve later calls too."""
    import multiprocessing

    import joblib

    # Inside the user's own pool the cores are taken, and its workers could not end before ours.
    if multiprocessing.parent_process() is not None:
        return (task() for task in tasks)
    batch = min(math.ceil(len(tasks) / (_BATCHES * joblib.cpu_count())), _LARGEST_BATCH)
    watching = {"initializer": _end_with, "initargs": (os.getpid(),)}
    run = joblib.Parallel(n_jobs=-1, batch_size=batch, max_nbytes=None, return_as="generator", **watching)
    return run(joblib.delayed(task)() for task in tasks)
