"""Threads that each wait for a process, so that an interruption reaches only the one that tidies up."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

T = TypeVar("T")
_POLL = 0.05  # seconds; on Windows, Ctrl-C ends a sleep but not the wait for a lock


@contextmanager
def started(tasks: Iterable[Callable[[], T]], jobs: int = 1) -> Iterator[list[Future[T]]]:
    """Run tasks side by side. On an interruption, those that have not ended lose their processes."""
    with ThreadPoolExecutor(jobs, thread_name_prefix=__name__) as pool:
        try:
            yield [pool.submit(task) for task in tasks]
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            # Again and again, since a task may be about to start its process.
            while any(thread.name.startswith(__name__) for thread in threading.enumerate()):
                for child in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
                time.sleep(_POLL)
            raise


def result_of(future: Future[T]) -> T:
    while not future.done():
        time.sleep(_POLL)
    return future.result()
