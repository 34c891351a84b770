"""Run tasks through joblib, on threads, processes or a cluster."""

import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from maskcurve._inputs.options import is_integer


def count_workers(n_jobs: Any) -> int:
    if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None, a count of workers, or -1 for all; got {n_jobs!r}")
    # Until joblib is imported, nothing can have configured it.
    if n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules):
        return 1
    from joblib import effective_n_jobs

    return max(1, int(effective_n_jobs(n_jobs)))


class _Sealed:
    """Hides a task's arrays from Dask.

    Dask would place them on one worker, and lose them with it. Sealed, they travel in the task,
    which the scheduler can send again.
    """

    __slots__ = ("content",)

    def __init__(self, content: Any) -> None:
        self.content = content


def _unseal(sealed: _Sealed) -> Any:
    return sealed.content


def _run(task: _Sealed, shared: Any, settings: dict[str, Any] | None) -> Any:
    if settings is None:
        return task.content(shared)
    from sklearn import config_context

    with config_context(**settings):
        return task.content(shared)


def _forget_the_parents_workers() -> None:
    """A forked child inherits joblib's pool without the thread that runs it, and would hang."""
    if (pool := sys.modules.get("joblib.externals.loky.reusable_executor")) is not None:
        vars(pool).update(_executor=None, _executor_kwargs=None, _executor_lock=threading.RLock())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_workers)


class _SingleThreadedBlas:
    """BLAS's thread count is global, so overlapping studies share a limit, lifted by the last."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._users:
                self._limit = threadpool_limits(1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


_BLAS = _SingleThreadedBlas()


class Workers:
    """Gives each task the one `shared` value. `threads` says that tasks release the GIL."""

    def __init__(self, shared: Any, n_jobs: int | None, threads: bool) -> None:
        self._shared, self._n_jobs = shared, n_jobs
        self._prefer = "threads" if threads else "processes"
        self._placed: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_placed": None}

    def map[T](self, tasks: Iterable[Callable[[Any], T]]) -> Generator[T]:
        from joblib import Parallel, delayed
        from joblib.parallel import get_active_backend

        backend, shared = get_active_backend(prefer=self._prefer)[0], self._shared
        client = getattr(backend, "client", None)
        if client is not None:
            # As a task's result it reaches each Dask worker once, and is remade if they all die.
            if self._placed is None or self._placed.client is not client:
                self._placed = client.submit(_unseal, _Sealed(shared), pure=False)
            shared = self._placed
        # scikit-learn's settings belong to a thread, and decide what its steps return.
        settings = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
        parallel = Parallel(
            self._n_jobs, prefer=self._prefer, return_as="generator", max_nbytes=None
        )
        with _BLAS.held() if getattr(backend, "uses_threads", False) else nullcontext():
            yield from parallel(delayed(_run)(_Sealed(task), shared, settings) for task in tasks)
