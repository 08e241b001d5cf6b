"""Where tasks run: on threads of this process, or on a backend of joblib that the user chose."""

import multiprocessing
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from multiprocessing.pool import ThreadPool
from queue import SimpleQueue
from typing import Any, TypeVar

from rulemill import _core
from rulemill.batch.worker import Result, Task

SIGNAL_INTERVAL = 0.1
"""The seconds between looks for Ctrl-C."""
QUEUED_PER_THREAD = 3

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


def run_on_pool(tasks: Iterable[Task], n_threads: int) -> Generator[Result, None, None]:
    """Read each task's data on this thread, fit it on the kernels' pool, and yield the results.

    An error, Ctrl-C or closing the generator stops the fits that are unfinished.
    """
    pool = _core.Pool(n_threads)
    waiting: dict[int, Task] = {}

    def results_until(n_left: int) -> Iterator[Result]:
        while len(waiting) > n_left:
            for position, fitted in pool.finished(SIGNAL_INTERVAL):
                yield waiting.pop(position).receive(fitted).finish()

    try:
        for task in tasks:
            if task.prepare().submit(pool):
                waiting[task.position] = task
            else:
                yield task.finish()
            yield from results_until(QUEUED_PER_THREAD * n_threads)
        yield from results_until(0)
    finally:
        pool.stop()


def run_on_threads(tasks: Iterable[Task], n_threads: int) -> Generator[Result, None, None]:
    """Prepare each task on this thread, fit it on another, and yield the results as they finish."""
    return as_finished(lambda task: task.fit().finish(), map(Task.prepare, tasks), n_threads)


def as_finished(
    work: Callable[[_Item], _Done], items: Iterable[_Item], n_threads: int
) -> Generator[_Done, None, None]:
    """Yield `work` of each item as threads finish it, reading only a few items ahead.

    An error, Ctrl-C or closing the generator drops the waiting items and waits for no running one.
    """
    if n_threads == 1:  # A kernel sees Ctrl-C only on the main thread.
        yield from map(work, items)
        return
    finished: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def run(item: _Item) -> None:
        try:
            finished.put((work(item), None))
        except BaseException as error:  # A thread that died would leave the caller waiting.
            finished.put((None, error))

    def take() -> _Done:
        done, error = finished.get()
        if error is not None:
            raise error
        return done

    # Unlike those of concurrent.futures, this pool's threads do not hold up the process's exit.
    with ThreadPool(n_threads) as pool:
        n_pending = 0
        for item in items:
            pool.apply_async(run, (item,))
            n_pending += 1
            while n_pending >= 2 * n_threads or not finished.empty():
                n_pending -= 1
                yield take()
        yield from (take() for _ in range(n_pending))


def run_on_backend(
    tasks: Iterable[Task], backend: Any, n_jobs: int | None
) -> Generator[Result, None, None]:
    """Yield the results of tasks that run whole on joblib's active backend, such as Dask."""
    import joblib

    yield from joblib.Parallel(
        n_jobs,
        return_as="generator_unordered" if backend.supports_return_generator else "list",
        max_nbytes=None,  # Memory-mapped arguments would pile up on disk until the end.
    )(map(joblib.delayed(_run_whole), tasks))


def _run_whole(task: Task) -> Result:
    # A worker process's warnings from other libraries would be lost. To catch them is safe only
    # where no other thread is fitting.
    is_alone = threading.current_thread() is threading.main_thread()
    is_worker = is_alone and multiprocessing.parent_process()
    catching: Any = warnings.catch_warnings(record=True) if is_worker else nullcontext([])
    with catching as caught:
        result = task.prepare().fit().finish()
    result.warnings.extend(warning.message for warning in caught)
    return result
