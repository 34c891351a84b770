"""The one loop over batches, with the workers, the progress bar and the counts behind it."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from maskcurve._core.batch import Batch
from maskcurve._core.engine import Outputs, Tally, Traits, counting
from maskcurve._evaluation.errors import explained
from maskcurve._evaluation.problem import Problem
from maskcurve._evaluation.progress import progress_bar
from maskcurve._evaluation.scorer import Scorer
from maskcurve._evaluation.workers import Workers
from maskcurve._metrics.metric import Metric

#: With workers, a study is cut into this many batches for each at least.
_BATCHES_A_WORKER = 8

#: Reduces a batch to what a study keeps of it. It may run in another process.
type Reduce[T] = Callable[[Scorer, Batch], T]


def paced(traits: Traits, problem: Problem, n_variants: float) -> Traits:
    """An engine's traits, with batches that are small enough to keep the workers busy."""
    if problem.n_workers == 1:
        return traits
    share = n_variants * len(problem.rows) / (_BATCHES_A_WORKER * problem.n_workers)
    return replace(traits, one_call=0, cells=int(max(1, min(traits.cells, share))))


class Evaluator:
    """A checked engine with bound metrics. `open_evaluator` makes one."""

    def __init__(
        self,
        problem: Problem,
        scorer: Scorer,
        n_variants: float,
        first: tuple[Batch, Outputs] | None,
        calls: int,
    ) -> None:
        self.problem, self.scorer, self.n_calls = problem, scorer, calls
        self._expected, self._first, self._cells = n_variants, first, len(problem.rows)
        self._workers = Workers(scorer, problem.settings.n_jobs, scorer.engine.traits.threaded)

    @property
    def traits(self) -> Traits:
        return paced(self.scorer.engine.traits, self.problem, self._expected)

    @property
    def metric(self) -> Metric:
        return self.scorer.metric

    @property
    def n_variants(self) -> int:
        """Those evaluated so far, the unmasked one included."""
        return round(self._cells / len(self.problem.rows))

    def map[W, T](
        self, reduce: Reduce[T], batches: Iterable[tuple[W, Batch]], n_variants: float
    ) -> Generator[tuple[W, T]]:
        """Each batch's reduction, in order, beside whatever says where it belongs."""
        waiting: deque[tuple[W, int]] = deque()
        n_rows, bar = len(self.problem.rows), None

        def tasks() -> Iterator[Callable[[Scorer], tuple[T, Tally]]]:
            for where, batch in batches:
                waiting.append((where, batch.n_cells))
                yield partial(_counted, reduce, batch)

        with explained(self.problem), ExitStack() as stack:
            results = stack.enter_context(closing(self._run(tasks())))
            for number, (value, tally) in enumerate(results):
                where, n_cells = waiting.popleft()
                self._cells += tally.cells
                self.n_calls += tally.calls
                show = self.problem.settings.progress
                if number == 0 and (show is True or n_cells < n_variants * n_rows):
                    bar = stack.enter_context(progress_bar(show, n_variants))
                if bar is not None:
                    bar.update(min(n_cells / n_rows, n_variants - bar.n))
                yield where, value

    def _run[T](self, tasks: Iterator[Callable[[Scorer], T]]) -> Generator[T]:
        """On the workers, or here if there is one worker or one task."""
        if self._first is not None:
            for task in islice(tasks, 1):
                known, self._first = replace(self.scorer, first=self._first), None
                result = task(known)
                del known  # Its outputs may be large.
                yield result
        ahead = list(islice(tasks, 2 if self.problem.n_workers > 1 else 0))
        if len(ahead) < 2:
            yield from (task(self.scorer) for task in chain(ahead, tasks))
        else:
            yield from self._workers.map(chain(ahead, tasks))


def _counted[T](reduce: Reduce[T], batch: Batch, scorer: Scorer) -> tuple[T, Tally]:
    with counting() as tally:
        return reduce(scorer, batch), tally
