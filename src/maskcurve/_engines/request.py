"""What a model-aware engine is told of a study."""

from dataclasses import dataclass

from maskcurve._core.budget import Budget
from maskcurve._core.data import Data
from maskcurve._inputs.table import Table
from maskcurve._models.model import Model


@dataclass(frozen=True, eq=False)
class Request:
    """A model, and the data as its first step takes them.

    Attributes
    ----------
    table : Table
        Its form and labels are those of X and of the donor.
    methods : tuple of str
    variants : float
        About how many the study will ask for.
    shuffles : bool
        Whether their batches have donors, and not a fill.
    """

    model: Model
    table: Table
    data: Data
    methods: tuple[str, ...]
    variants: float
    shuffles: bool
    budget: Budget

    def repays(self, reading: float, per_row: float) -> bool:
        """The one rule for choosing an engine: reading a model must cost less than stacking.

        Both costs count cells written into a stack; `per_row` is the model's own for one row.
        """
        n_rows, n_columns = self.data.X.shape
        return bool(reading < self.variants * n_rows * (n_columns + per_row))
