"""`max_batch_bytes`, divided among the things that take memory."""

from dataclasses import dataclass, replace

MIB = 2**20


@dataclass(frozen=True)
class Budget:
    """The shares are in bytes, and add up to the total.

    A study that takes one call of the model has no use for the others, so its stack may have the
    `total`. `sharers` counts the engines that are alive at once, such as one for each fold.
    """

    total: float
    sharers: int = 1

    @property
    def call(self) -> float:
        """One of many calls of the model: its input, and what it allocates."""
        return self.total / 4

    @property
    def tables(self) -> float:
        """What an engine reads from the model and works out ahead."""
        return self.total / 4 / self.sharers

    @property
    def reading(self) -> float:
        """A model in an engine's own format. A small one is read whatever the budget."""
        return max(self.tables, MIB)

    @property
    def kept(self) -> float:
        """Outputs or scores that a study needs again after their batch."""
        return self.total / 4

    @property
    def outputs(self) -> float:
        """One batch's outputs. Engines and metrics make about three more arrays of that size."""
        return self.total / 32

    @property
    def sets(self) -> float:
        """The table of the distinct sets of zones."""
        return self.total / 16

    @property
    def draws(self) -> float:
        """The orders or row permutations that are drawn at a time."""
        return self.total / 16

    def shared_by(self, count: int) -> Budget:
        return replace(self, sharers=self.sharers * count)
