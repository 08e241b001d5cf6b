"""Run trials in other processes, so that one which hangs or crashes takes no other with it."""

from collections.abc import Generator, Sequence
from queue import SimpleQueue
from threading import Lock
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from rulemill.batch.runners import as_finished
from rulemill.evaluate.trial import Outcome, Trial, run_trial

# Threads would only contend with the other workers, and spinning ones inflate `fit_seconds`.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_trials(
    trials: Sequence[Trial], n_workers: int, timeout: float | None
) -> Generator[tuple[Trial, Outcome], None, None]:
    """Yield each trial with its outcome as it finishes. Closing this ends the processes."""
    if n_workers == 1 and timeout is None:
        yield from ((trial, run_trial(trial)) for trial in trials)
        return
    # One crash breaks a whole process pool, so each process is a pool that one thread waits on.
    workers = [_Worker(timeout) for _ in range(n_workers)]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(trial: Trial) -> tuple[Trial, Outcome]:
        worker = idle.get()
        try:
            return trial, worker.run(trial)
        finally:
            idle.put(worker)

    try:
        yield from as_finished(run, trials, n_workers)
    finally:
        for worker in workers:
            worker.close()


class _Worker:
    """Runs one trial at a time, and starts a new process after losing one."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._process: ProcessPoolExecutor | None = None
        self._closed = False
        self._lock = Lock()

    def run(self, trial: Trial) -> Outcome:
        """Return the outcome of a trial, even if it never returns or kills its process."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the worker is closed")
            process = self._process = self._process or ProcessPoolExecutor(1, env=_ONE_THREAD)
        try:
            process.submit(_load, trial.estimator).result()
            return process.submit(run_trial, trial).result(self._timeout)
        except TimeoutError:
            outcome = Outcome("timeout", f"over {self._timeout:g} s", time_limit=self._timeout)
        except Exception as error:
            outcome = Outcome("failed", f"{type(error).__name__}: {error}")
        self._kill()
        return outcome

    def close(self) -> None:
        """End the process, and any trial in it."""
        self._closed = True
        self._kill()

    def _kill(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process is not None:
            process.shutdown(kill_workers=True)


def _load(estimator: Any) -> None:
    """Do nothing. Unpickling the call imports the libraries, before the trial's clock starts."""
