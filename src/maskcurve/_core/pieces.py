"""What one more zone masks.

Where zones overlap, that depends on which of the zone's neighbours are masked already. A *piece* is
a zone under one such pattern. Without overlap the pieces are the zones.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np

from maskcurve._core.layout import Layout
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints

#: Each neighbour doubles a zone's pieces.
MOST_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Pieces:
    """Zone z's pieces are ``starts[z] + pattern``, where bit b stands for ``neighbours[z, b]``.

    ``holders[e]`` is the pattern of the neighbours that also hold entry e of ``atoms.of_zone``.
    """

    layout: Layout
    starts: Ints
    neighbours: Ints
    holders: Ints

    def __len__(self) -> int:
        return int(self.starts[-1])

    def along(self, paths: Ints) -> Ints:
        """The piece that each step of each path masks, in the shape of `paths`."""
        paths = np.require(paths, np.intp, ["C", "W"])
        if not self.neighbours.size:
            return paths
        out = np.empty_like(paths)
        length = paths.shape[-1]
        _follow(paths.reshape(-1, length), self.starts, self.neighbours, out.reshape(-1, length))
        return out

    def combined(self, terms: Floats, multiply: bool) -> Floats:
        """From a term or factor for each atom (atoms, size) to one for each piece."""
        if not self.neighbours.size:
            return terms
        out = np.full((len(self), terms.shape[1]), float(multiply))
        _combine(terms, multiply, self.starts, *self.layout.atoms.of_zone, self.holders, out)
        return out

    def chances(self) -> Floats:
        """How often a random order masks each piece, as a share of its zone's steps."""
        sizes = np.diff(self.starts)
        patterns = np.arange(len(self)) - np.repeat(self.starts[:-1], sizes)
        n_neighbours = np.bitwise_count(np.repeat(sizes, sizes) - 1).tolist()
        pairs = zip(n_neighbours, np.bitwise_count(patterns).tolist(), strict=True)
        return np.array([1 / ((n + 1) * comb(n, earlier)) for n, earlier in pairs])


@lru_cache(maxsize=4)
def pieces_of(layout: Layout) -> Pieces | None:
    """None if a zone overlaps too many others."""
    atoms, n_zones = layout.atoms, layout.n_zones
    neighbours = np.full((n_zones, MOST_NEIGHBOURS * layout.overlaps), n_zones)
    holders = np.zeros(len(atoms.of_zone.members), dtype=np.intp)
    if layout.overlaps and not _find_neighbours(*atoms.of_zone, *atoms.zones, neighbours, holders):
        return None
    counts = (neighbours < n_zones).sum(axis=1)
    starts = np.append(0, np.cumsum(1 << counts))
    return Pieces(layout, starts, neighbours[:, : counts.max()].copy(), holders)


@kernel
def _find_neighbours(
    atom_starts: Ints, atoms: Ints, zone_starts: Ints, zones: Ints, neighbours: Ints, holders: Ints
) -> bool:
    """A place in `neighbours` is free while it holds the number of zones."""
    n_zones, most = neighbours.shape
    for z in range(n_zones):
        for e in range(atom_starts[z], atom_starts[z + 1]):
            for other in zones[zone_starts[atoms[e]] : zone_starts[atoms[e] + 1]]:
                if other == z:
                    continue
                b = 0
                while b < most and neighbours[z, b] != other and neighbours[z, b] != n_zones:
                    b += 1
                if b == most:
                    return False
                neighbours[z, b] = other
                holders[e] |= 1 << b
    return True


@kernel
def _follow(paths: Ints, starts: Ints, neighbours: Ints, out: Ints) -> None:
    masked_in = np.full(len(neighbours) + 1, -1)
    for r in range(len(paths)):
        for j in range(paths.shape[1]):
            zone = np.uint64(paths[r, j])
            piece = starts[zone]
            for b in range(neighbours.shape[1]):
                piece += np.int64(masked_in[np.uint64(neighbours[zone, b])] == r) << b
            out[r, j], masked_in[zone] = piece, r


@kernel
def _combine(
    terms: Floats,
    multiply: bool,
    starts: Ints,
    atom_starts: Ints,
    atoms: Ints,
    holders: Ints,
    out: Floats,
) -> None:
    for z in range(len(starts) - 1):
        for pattern in range(starts[z + 1] - starts[z]):
            piece = out[starts[z] + pattern]
            for e in range(atom_starts[z], atom_starts[z + 1]):
                if not holders[e] & pattern:
                    term = terms[atoms[e]]
                    for i in range(len(piece)):
                        piece[i] = piece[i] * term[i] if multiply else piece[i] + term[i]
