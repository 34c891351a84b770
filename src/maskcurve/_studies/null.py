"""Place rankings against a null of orders."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from maskcurve import kernels
from maskcurve._core.lattice import Lattice
from maskcurve._core.orders import Orders, count_orders, count_sets
from maskcurve._core.paths import Paths
from maskcurve._core.scorer import Scorer, set_scores
from maskcurve._core.sets import SetTable
from maskcurve._core.variants import Masked, spans
from maskcurve._core.verdict import Verdict
from maskcurve._results.faithfulness import Faithfulness, NullPicture, notes_on
from maskcurve._studies.masking import Masking
from maskcurve._studies.progress import Progress
from maskcurve._studies.study import Done
from maskcurve._types import Floats, Ints

#: Null curves kept for the band of a plot.
_PICTURED = 1000
#: A block of orders that streams comes to about this many of the engine's batches.
_BLOCK_BATCHES = 64


@dataclass(frozen=True, eq=False)
class _Null:
    """`areas` is None where they are only counted."""

    areas: Floats | None
    mean: float
    std: float
    verdicts: list[Verdict]
    picture: NullPicture


def judge(masking: Masking, orders: Ints, null: Orders | None) -> list[Faithfulness]:
    """The result for each of `orders` (L, k). A null of None is every order, counted."""
    study, paths, depth = masking.study, masking.paths, orders.shape[1]
    masking.table.add(paths.sets(orders))
    lattice = Lattice(paths, depth)
    if null is None:
        masking.table.add(paths.masked(lattice.chosen))
        held = True
    else:
        held = _add_sets_if_they_fit(masking, null)
    curves = masking.curves(orders)
    areas = paths.areas(orders, curves)
    noise = np.array([study.metric.tolerance(np.abs(curve).max()) for curve in curves])
    tolerances = noise * paths.weights(depth).sum()
    if null is None:
        found = _counted(masking, lattice, areas, tolerances)
    else:
        found = _listed(masking, null, held, areas, tolerances)
    n_orders = count_orders(masking.n_zones, depth, 20)
    return [
        Faithfulness(
            ranking=tuple(study.zones.names[zone] for zone in order),
            curve=curve,
            auc=area,
            auc_normalized=area / depth if paths.area == "trapezoid" else area,
            null_aucs=found.areas,
            null_mean=found.mean,
            null_std=found.std,
            percentile=verdict.percentile,
            percentile_interval=verdict.interval,
            p_value=verdict.p_value,
            level=verdict.level,
            n_null=verdict.count,
            exact=verdict.exact,
            notes=tuple(notes_on(verdict, n_orders, curve, rounding)),
            metric=study.metric.name,
            direction=paths.direction,
            area=paths.area,
            engine=study.scorer.engine.name,
            n_variants=study.n_variants,
            n_calls=study.n_calls,
            picture=found.picture,
        )
        for order, curve, area, verdict, rounding in zip(
            orders.tolist(), curves, areas.tolist(), found.verdicts, noise, strict=True
        )
    ]


def _add_sets_if_they_fit(masking: Masking, null: Orders) -> bool:
    """Put the null's sets beside the rankings', so that all are evaluated together."""
    n_zones, table = null.n_zones, masking.table
    most = count_sets(n_zones, null.depth, null.count)
    masking.study.expected = most
    if most > masking.capacity:
        return False
    # A large null soon holds every set that there is, and the rest of it need not be looked at.
    every = count_sets(n_zones, null.depth, most + len(table) + 1) + 1
    for orders in null.blocks(masking.block_size(null.depth)):
        table.add(masking.paths.sets(orders))
        if len(table) >= every + (masking.paths.inserts and null.depth < n_zones):
            break
    return True


def _listed(masking: Masking, null: Orders, held: bool, areas: Floats, tolerances: Floats) -> _Null:
    study, paths = masking.study, masking.paths
    null_areas, pictured = np.empty(null.count), _pictured(null)
    kept_curves: list[Floats] = [np.empty((0, null.depth))]
    done = 0

    def collect(block: tuple[Floats, Floats]) -> None:
        nonlocal done
        null_areas[done : done + len(block[0])] = block[0]
        done += len(block[0])
        kept_curves.append(block[1])

    def wanted(first: int, count: int) -> Ints:
        return pictured[slice(*np.searchsorted(pictured, (first, first + count)))] - first

    size = masking.block_size(null.depth)
    if held:
        for orders in null.blocks(size):
            curves = masking.curves(orders)
            collect((paths.areas(orders, curves), curves[wanted(done, len(orders))]))
    else:
        batch = study.scorer.engine.batch_size(2**62, 1)
        size = max(1, min(size, _BLOCK_BATCHES * batch // null.depth))
        tasks = (
            partial(_block_task, paths, orders, wanted(number * size, size), batch)
            for number, orders in enumerate(null.blocks(size))
        )
        with study.named_errors(), Progress(study.running.progress, null.count * null.depth) as bar:
            study.run(tasks, collect, bar)
    verdicts = [
        Verdict(*kernels.tally(area, null_areas, tolerance), null.count, null.enumerated)
        for area, tolerance in zip(areas, tolerances, strict=True)
    ]
    picture = NullPicture.of(np.concatenate(kept_curves), null_areas[pictured])
    return _Null(null_areas, *_moments(null_areas), verdicts, picture)


def _block_task(
    paths: Paths, orders: Ints, wanted: Ints, batch: int, scorer: Scorer
) -> Done[tuple[Floats, Floats]]:
    """Areas of a block of orders that shares its sets with no other, and the `wanted` curves."""
    table, calls = SetTable(paths.layout.n_zones), 0
    rows, every_row = table.add(paths.sets(orders)), range(scorer.metrics[0].baseline.shape[1])
    for run in spans(range(len(table)), batch):
        variants = Masked(table.sets[run.start : run.stop], every_row)
        outputs = scorer.outputs(variants)
        table.scores[run.start : run.stop] = set_scores(scorer, variants, outputs)[0]
        calls += outputs.calls
    curves = paths.curves(orders, table.scores[rows])
    return Done((paths.areas(orders, curves), curves[wanted]), len(table), calls, orders.size)


def _counted(masking: Masking, lattice: Lattice, areas: Floats, tolerances: Floats) -> _Null:
    n_zones, depth = masking.n_zones, lattice.depth
    points, count = masking.points(lattice.chosen), count_orders(n_zones, depth, 2**62)
    tallies = lattice.tally(points, areas, tolerances).tolist()
    (sample,) = Orders(n_zones, depth, 5 * _PICTURED, seed=0).blocks(5 * _PICTURED)
    curves = masking.curves(sample)
    picture = NullPicture.of(curves, masking.paths.areas(sample, curves))
    verdicts = [Verdict(below, above, count, exact=True) for below, above in tallies]
    return _Null(None, *lattice.moments(points), verdicts, picture)


def _pictured(null: Orders) -> Ints:
    """Orders spread over the whole null, at uneven steps so as to follow no pattern in it."""
    most = max(40, min(_PICTURED, 2**18 // null.depth))
    if null.count <= most:
        return np.arange(null.count)
    steps = np.arange(most)
    return ((steps + steps * 0.6180339887 % 1) * (null.count / most)).astype(np.intp)


def _moments(areas: Floats) -> tuple[float, float]:
    """Mean and standard deviation, without a second array as large as the areas."""
    if not len(areas):
        return np.nan, np.nan
    mean = float(areas.sum()) / len(areas)
    runs = spans(range(len(areas)), 2**16)
    squares = sum(float(np.square(areas[run.start : run.stop] - mean).sum()) for run in runs)
    return mean, (squares / len(areas)) ** 0.5
