"""What every study shares: checked inputs, the choice of engine, and the one batching loop."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from maskcurve._core.metric import Metric
from maskcurve._core.rounding import epsilon, jitter
from maskcurve._core.scorer import Scorer
from maskcurve._core.variants import Engine, NotFinite, Outputs, Problem, Variants
from maskcurve._engines.checked import Checked
from maskcurve._engines.choose import shortcut_for
from maskcurve._engines.shortcut import Request
from maskcurve._engines.stacked import Stacked
from maskcurve._inputs import options
from maskcurve._inputs.fill import describe_fill, read_fill
from maskcurve._inputs.goal import read_goal
from maskcurve._inputs.metrics import read_metric
from maskcurve._inputs.model import Model
from maskcurve._inputs.table import read_table
from maskcurve._inputs.zones import read_zones
from maskcurve._studies.progress import Progress
from maskcurve._studies.workers import Workers, count_workers, spread_over_threads
from maskcurve._types import Ints

T = TypeVar("T")
V = TypeVar("V", bound=Variants)


class Fill(NamedTuple):
    fill: Any
    reference: Any


class Measure(NamedTuple):
    metrics: list[Any]
    y: Any
    sample_weight: Any
    output: Any


class Running(NamedTuple):
    """The options that never change a result beyond rounding."""

    engine: str
    max_batch_bytes: float | None
    n_jobs: int | None
    progress: bool | str


@dataclass(frozen=True)
class Done(Generic[T]):
    """A task's value, the variants and model calls that it took, and its share of the bar."""

    value: T
    variants: int
    calls: int
    progress: int


class Study:
    """With no `fill`, the donor is X itself, shuffled."""

    def __init__(
        self, model: Any, X: Any, zones: Any, fill: Fill | None, measure: Measure, running: Running
    ) -> None:
        self.running = running
        options.choice("engine", running.engine, ("auto", "stacked", "loop"))
        if running.progress not in (True, False, "auto"):
            raise ValueError(f'progress must be True, False or "auto"; got {running.progress!r}')
        count_workers(running.n_jobs)
        table = read_table(X)
        self.zones, self.layout = read_zones(zones, table.labels, table.values.shape[1])
        donor, self._how = table.values, "shuffled"
        if fill is not None:
            donor = read_fill(*fill, table, self.zones, self.layout)
            self._how = f"masked with fill={describe_fill(fill.fill)}"
            if table.framing is not None:
                table = replace(table, framing=table.framing.filled(self.layout.zoned))
        self.table, self.problem = table, Problem(table.values, donor, self.layout)
        self.rows = range(len(table.values))
        self.budget = options.budget(running.max_batch_bytes, table.values[0].nbytes)
        self.model = Model(model, table, donor, self._how)
        goal = read_goal(self.model, len(self.rows), *measure[1:])
        self.plans = [read_metric(metric, goal) for metric in measure.metrics]
        methods = tuple(dict.fromkeys(plan.method for plan in self.plans))
        self.stacked = Stacked(
            self.problem, self.model.predict, methods, self.budget, self.model.stream_bytes
        )
        #: How many variants the study may come to, and under how many row permutations.
        self.expected: float = 0
        self.repeats = 0
        self.n_variants = self.n_calls = 0
        self._scorer: Scorer | None = None
        self._workers: Workers | None = None

    @property
    def opened(self) -> bool:
        return self._scorer is not None

    @property
    def scorer(self) -> Scorer:
        assert self._scorer is not None
        return self._scorer

    @property
    def metric(self) -> Metric:
        return self.scorer.metrics[0]

    @property
    def n_workers(self) -> int:
        return count_workers(self.running.n_jobs)

    def evaluate(
        self,
        reduce: Callable[[Scorer, V, Outputs], T],
        batches: Callable[[int, int], Iterator[V]],
        total: int,
        collect: Callable[[T], None],
    ) -> None:
        """Hand `collect` the reduction of each batch, in order.

        ``batches(first, size)`` yields the `total` variants, `first` of them and then `size` at a
        time. The first batch of a study also chooses and checks its engine.
        """
        workers = self.n_workers
        with self.named_errors(), Progress(self.running.progress, total) as bar:
            if self._scorer is None:
                rest, first, outputs = self._open(batches, total, workers)
                self.n_variants += 1 + len(first)
                collect(reduce(self.scorer, first, self.scorer.settled(first, outputs)))
                bar.advance(len(first))
                whole = False
            else:
                size = self.scorer.engine.batch_size(total, workers)
                rest, whole = batches(size, size), size >= total
            self.run((partial(_batch_task, reduce, each, whole) for each in rest), collect, bar)

    def run(
        self,
        tasks: Iterable[Callable[[Scorer], Done[T]]],
        collect: Callable[[T], None],
        bar: Progress,
    ) -> None:
        """Run tasks on the workers, or here if there is one worker or one task."""
        tasks = iter(tasks)
        ahead = list(islice(tasks, 2 if self.n_workers > 1 else 0))
        if len(ahead) < 2:
            results = (task(self.scorer) for task in chain(ahead, tasks))
        else:
            threads = self.scorer.engine.threaded
            self._workers = self._workers or Workers(self.scorer, self.running.n_jobs, threads)
            results = self._workers.map(chain(ahead, tasks))
        with closing(results):
            for done in results:
                self.n_variants += done.variants
                self.n_calls += done.calls
                collect(done.value)
                bar.advance(done.progress)

    @contextmanager
    def named_errors(self) -> Iterator[None]:
        try:
            yield
        except NotFinite as error:
            raise ValueError(self._not_finite(*error.args)) from None

    def _not_finite(self, masked: Ints, row: int) -> str:
        fault = f"the model gave NaN or infinity for row {row} of X"
        if len(masked):
            names = options.listed((self.zones.names[zone] for zone in masked), 12)
            return (
                f"{fault} with zone{'s' * (len(masked) > 1)} {names} {self._how}; "
                "keep its input in the range that it accepts"
            )
        holes = np.flatnonzero(~np.isfinite(self.problem.X[row]))
        if not len(holes):
            return f"{fault} itself"
        column = self.table.describe(holes[0])
        return f"{fault} itself, which is empty or infinite at {column}; drop or impute that row"

    def _open(
        self, batches: Callable[[int, int], Iterator[V]], total: int, workers: int
    ) -> tuple[Iterator[V], V, Outputs]:
        _keep_freed_memory(int(min(self.budget / 2, 2**24)))
        for engine in self._engines(max(total, self.expected)):
            size = engine.batch_size(total, workers)
            # The first batch runs here alone, so with workers waiting it is kept small.
            rest = batches(size if workers == 1 or size >= total else max(1, size // 8), size)
            first = next(rest)
            opening = engine.open(first, whole=len(first) == total)
            self.n_calls += opening.outputs.calls
            if opening.sound:
                break
        x_dtype = self.problem.X.dtype
        metrics = tuple(plan.bind(opening, x_dtype) for plan in self.plans)
        jitters = {
            method: jitter(baseline, epsilon(x_dtype, opening.dtypes[method]))
            * (method != "predict" or not self.model.gives_labels(opening.dtypes[method]))
            for method, baseline in opening.baseline.items()
        }
        self._scorer = Scorer(engine, metrics, opening.baseline, jitters)
        return rest, first, opening.outputs

    def _engines(self, n_variants: float) -> Iterator[Engine]:
        """Fastest first. Each is tried until one agrees with the model."""
        model, stacked = self.model, self.stacked
        if self.running.engine == "auto" and not (model.is_function or self.table.coded):
            request = Request(
                self.problem,
                stacked.methods,
                n_variants,
                self.repeats,
                self.budget,
                model.adapt,
                model.codebook.encode,
                spread_over_threads(self.running.n_jobs),
            )
            if (shortcut := shortcut_for(model.estimator, request)) is not None:
                ordered = tuple({plan.method for plan in self.plans if plan.ordered})
                yield Checked(shortcut, stacked, ordered)
        if self.running.engine != "loop":
            yield stacked
        yield replace(stacked, name="loop")


@cache
def _keep_freed_memory(n_bytes: int) -> None:
    """Free a block that was never touched.

    After that, glibc stops handing each batch's temporaries back to the system, which would cost
    more than the arithmetic on them.
    """
    np.empty(n_bytes, dtype=np.uint8)


def _batch_task(
    reduce: Callable[[Scorer, V, Outputs], T], variants: V, whole: bool, scorer: Scorer
) -> Done[T]:
    outputs = scorer.outputs(variants, whole)
    return Done(reduce(scorer, variants, outputs), len(variants), outputs.calls, len(variants))
