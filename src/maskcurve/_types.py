"""Names for the kinds of array that the library passes around."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
#: Sets of zones, shape (V, words): zone z is bit z % 64 of word z // 64.
Sets: TypeAlias = NDArray[np.uint64]
Name: TypeAlias = Hashable
