"""A shortcut made into an engine that never gives a different answer from the model's."""

from dataclasses import dataclass

import numpy as np

from maskcurve._core.rounding import DOUBLE, agree, epsilon
from maskcurve._core.sets import no_zones
from maskcurve._core.variants import Masked, Opening, Outputs, Variants, by_row_groups
from maskcurve._engines.shortcut import Shortcut
from maskcurve._engines.stacked import Stacked
from maskcurve._types import Bools, Floats, Ints, Sets

_PROBES = 8
#: Below this many columns, one call of the model beats many small ones of a shortcut.
_WIDE = 200


@dataclass(frozen=True, eq=False)
class Checked:
    """`ordered` lists the methods whose metrics compare rows, so that a broken tie would show."""

    shortcut: Shortcut
    model: Stacked
    ordered: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.shortcut.name

    @property
    def threaded(self) -> bool:
        return self.shortcut.threaded

    def batch_size(self, total: int, workers: int) -> int:
        return self.shortcut.batch_size(total, workers)

    def open(self, variants: Variants, whole: bool) -> Opening:
        problem = self.model.problem
        unmasked = self.outputs(Masked(no_zones(problem.layout.n_zones), variants.rows))
        baseline = {method: values[0] for method, values in unmasked.values.items()}
        if any(_has_ties(unmasked.values[method])[0] for method in self._fragile):
            # Then nearly every variant would go to the model anyway.
            return Opening(baseline, {}, unmasked, sound=False)
        values, calls = self.outputs(variants, whole)
        which, rows = _probes(values[self.model.methods[0]], baseline[self.model.methods[0]])
        theirs, dtypes = self.model.cells(variants, which, rows)
        eps = epsilon(problem.X.dtype, *dtypes.values())
        ours = {
            method: np.where(which < 0, baseline[method][:, rows], each[which, :, rows].T)
            for method, each in values.items()
        }
        sound = all(agree(ours[m], own[0], baseline[m], eps) for m, own in theirs.values.items())
        return Opening(
            baseline, dtypes, Outputs(values, unmasked.calls + calls + theirs.calls), sound
        )

    def outputs(self, variants: Variants, whole: bool = False) -> Outputs:
        values = self.shortcut(variants, whole)
        for method in self._fragile:
            values[method][_has_ties(values[method])] = np.nan
        if not (self.shortcut.doubts or self._fragile):
            return Outputs(values, 0)
        finite = [np.isfinite(each) for each in values.values()]
        if all(each.all() for each in finite):
            return Outputs(values, 0)
        which, rows = np.nonzero(~np.concatenate(finite, axis=1).all(axis=1))
        theirs = self.model.cells(variants, which, variants.rows.start + rows)[0]
        for method, each in values.items():
            each[which, :, rows] = theirs.values[method][0].T
        return Outputs(values, theirs.calls)

    def rowwise(self, sets: Sets, rows: range) -> dict[str, Floats]:
        if self.model.problem.X.shape[1] < _WIDE:
            return self.model.rowwise(sets, rows)
        return by_row_groups(self, sets, rows, 8)

    @property
    def _fragile(self) -> tuple[str, ...]:
        return () if self.shortcut.keeps_ties else self.ordered


def _has_ties(outputs: Floats) -> Bools:
    """Whether each variant has two rows that only rounding may have told apart."""
    rising = np.sort(outputs, axis=2)
    scale = np.maximum(-rising[..., :1], rising[..., -1:])
    tied: Bools = np.any(np.diff(rising, axis=2) <= 1024 * DOUBLE * scale, axis=(1, 2))
    return tied


def _probes(outputs: Floats, baseline: Floats) -> tuple[Ints, Ints]:
    """Cells to check: the row that moved most in each of a few variants, and others spread out."""
    n_variants, _, n_rows = outputs.shape
    which = np.arange(_PROBES) * (n_variants - 1) // (_PROBES - 1)
    moved = np.abs(outputs[which, 0] - baseline[0]).argmax(axis=1)
    spread = np.arange(_PROBES) * (n_rows - 1) // (_PROBES - 1)
    return np.concatenate([which, which[1::2], [-1] * 4]), np.concatenate([moved, spread])
