"""Sets of zones as rows of bits, and a table that holds each distinct set once."""

import numpy as np

from maskcurve._jit import kernel
from maskcurve._types import Bools, Floats, Ints, Sets

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: spreads near keys far apart.


def n_words(n_zones: int) -> int:
    return (n_zones + 63) // 64


def pack(masks: Bools) -> Sets:
    """Booleans (V, K) as sets."""
    n_variants, n_zones = masks.shape
    octets = np.zeros((n_variants, 8 * n_words(n_zones)), dtype=np.uint8)
    octets[:, : (n_zones + 7) // 8] = np.packbits(masks, axis=1, bitorder="little")
    return octets.view("<u8")


def unpack(sets: Sets, n_zones: int) -> Bools:
    """Sets as booleans (V, K)."""
    octets = np.ascontiguousarray(sets).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=n_zones, bitorder="little").view(bool)


def no_zones(n_zones: int) -> Sets:
    return np.zeros((1, n_words(n_zones)), dtype=np.uint64)


def all_zones(n_zones: int) -> Sets:
    return pack(np.ones((1, n_zones), dtype=bool))


def sets_of(members: Ints, n_zones: int) -> Sets:
    """The set of the zones in each row of `members`."""
    sets = np.zeros((len(members), n_words(n_zones)), dtype=np.uint64)
    rows = np.arange(len(members))
    for zones in members.T:
        sets[rows, zones >> 6] |= np.uint64(1) << (zones & 63).astype(np.uint64)
    return sets


def prefix_sets(orders: Ints, n_zones: int, shortest: int = 0) -> Sets:
    """The prefixes of each order, from the `shortest` to the whole: shape (R, prefixes, words)."""
    shape = len(orders), orders.shape[1] + 1 - shortest, n_words(n_zones)
    sets = np.zeros(shape, dtype=np.uint64)
    _write_prefixes(np.require(orders, np.intp, ["C", "W"]), shortest, sets)
    return sets


@kernel
def _write_prefixes(orders: Ints, shortest: int, out: Sets) -> None:
    for r in range(orders.shape[0]):
        for w in range(out.shape[2]):
            word = np.uint64(0)
            for j in range(orders.shape[1]):
                zone = orders[r, j]
                word |= np.uint64(zone >> 6 == w) << np.uint64(zone & 63)
                out[r, max(j + 1 - shortest, 0), w] = word


def tagged(sets: Sets, n_zones: int, tags: Ints, n_tags: int) -> Sets:
    """Sets with a number written above the zones of each, for a `SetTable` to hold as pairs."""
    word, bit = _place_of_tag(n_zones, n_tags)
    keys = np.zeros((len(sets), word + 1), dtype=np.uint64)
    keys[:, : sets.shape[1]] = sets
    keys[:, word] |= tags.astype(np.uint64) << np.uint64(bit)
    return keys


def untagged(keys: Sets, n_zones: int, n_tags: int) -> tuple[Sets, Ints]:
    word, bit = _place_of_tag(n_zones, n_tags)
    tags = (keys[:, word] >> np.uint64(bit)).astype(np.intp)
    return keys[:, : n_words(n_zones)] & all_zones(n_zones), tags


def tagged_bits(n_zones: int, n_tags: int) -> int:
    """What to give a `SetTable` of tagged sets as its number of zones."""
    word, bit = _place_of_tag(n_zones, n_tags)
    return 64 * word + bit + n_tags.bit_length()


def _place_of_tag(n_zones: int, n_tags: int) -> tuple[int, int]:
    word, bit = divmod(n_zones, 64)
    return (word, bit) if bit + n_tags.bit_length() <= 64 else (word + 1, 0)


@kernel
def _insert(sets: Sets, slots: Ints, direct: bool, keys: Sets, count: Ints, out: Ints) -> None:
    """Find or add each set by open addressing. A slot holds a key's row plus one, or zero.

    With `direct`, there is a slot for every possible set, and a set is its own address.
    """
    words = sets.shape[1]
    wrap = np.uint64(len(slots) - 1)
    used = count[0]
    for v in range(len(sets)):
        code = np.uint64(0)
        for w in range(0 if direct else words):
            code = np.multiply(code ^ sets[v, w], _MIX)  # Unlike *, it wraps with no warning.
            code ^= code >> np.uint64(32)
        slot = sets[v, 0] if direct else (np.multiply(code, _MIX) >> np.uint64(32)) & wrap
        while True:
            row = slots[slot] - 1
            if row < 0:
                row = used
                used += 1
                slots[slot] = used
                for w in range(words):
                    keys[row, w] = sets[v, w]
                break
            same = True
            for w in range(0 if direct else words):
                same &= keys[row, w] == sets[v, w]
            if same:
                break
            slot = (slot + np.uint64(1)) & wrap
        out[v] = row
    count[0] = used


class SetTable:
    """Distinct sets in the order first seen, each with a score that is NaN until it is known."""

    def __init__(self, n_zones: int) -> None:
        self._n_zones, self._possible = n_zones, 1 << n_zones
        self._store = _Store(0, n_zones)

    def __len__(self) -> int:
        return int(self._store.count[0])

    @staticmethod
    def bytes_per_set(n_zones: int) -> int:
        return 8 * n_words(n_zones) + 24

    @property
    def sets(self) -> Sets:
        return self._store.keys[: len(self)]

    @property
    def scores(self) -> Floats:
        return self._store.scores[: len(self)]

    def add(self, sets: Sets) -> Ints:
        """The row of each set, which is added if it is new."""
        needed = min(len(self) + len(sets), self._possible)
        if needed > len(self._store.keys):
            grown = _Store(min(max(needed, 2 * len(self)), self._possible), self._n_zones)
            if len(self):
                grown.add(self.sets)
                grown.scores[: len(self)] = self.scores
            self._store = grown  # One assignment, so that an interrupt leaves the table whole.
        return self._store.add(sets)


class _Store:
    def __init__(self, capacity: int, n_zones: int) -> None:
        self.keys = np.empty((capacity, n_words(n_zones)), dtype=np.uint64)
        self.scores = np.full(capacity, np.nan)
        self.direct = n_zones <= capacity.bit_length() + 1
        self.slots = np.zeros(1 << min(n_zones, capacity.bit_length() + 1), dtype=np.int32)
        self.count = np.zeros(1, dtype=np.intp)

    def add(self, sets: Sets) -> Ints:
        rows = np.empty(len(sets), dtype=np.intp)
        _insert(np.ascontiguousarray(sets), self.slots, self.direct, self.keys, self.count, rows)
        return rows
