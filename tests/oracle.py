"""The definitions, slowly and plainly. Shares no code with the library."""

import itertools

import numpy as np


def masked(X, donor, zones, chosen):
    out = np.array(X, dtype=float)
    for zone in chosen:
        for column in zones[zone]:
            out[:, column] = np.broadcast_to(donor, out.shape)[:, column]
    return out


def shift(predict, X, donor, zones, chosen):
    return np.abs(predict(masked(X, donor, zones, chosen)) - predict(np.array(X, float))).mean()


def drop(predict, X, donor, zones, chosen):
    """For each row."""
    before, after = predict(X), predict(masked(X, donor, zones, chosen))
    rows, top = np.arange(len(X)), before.argmax(axis=1)
    return before[rows, top] - after[rows, top]


class Outputs:
    """The model's outputs under some masked zones. Given as a `score`, it makes curves of steps."""

    def __init__(self, predict, X, donor, zones):
        self.of = lambda chosen: predict(masked(X, donor, zones, chosen))


def curve(score, zones, order, direction="deletion"):
    """`score` takes the masked zones."""
    tops = [order[: k + 1] for k in range(len(order))]
    if isinstance(score, Outputs):
        sets = [[], *tops]
        sets = sets if direction == "deletion" else [set(zones) - set(each) for each in sets]
        outputs = [score.of(each) for each in sets]
        return np.cumsum([np.abs(b - a).mean() for a, b in itertools.pairwise(outputs)])
    if direction == "deletion":
        return np.array([score(top) for top in tops])
    return np.array(
        [score(list(zones)) - score([z for z in zones if z not in top]) for top in tops]
    )


def area(score, zones, order, direction="deletion", kind="trapezoid"):
    points = curve(score, zones, order, direction)
    if kind == "mean" or (kind == "trapezoid" and len(points) == 1):
        return points.mean()
    if kind == "trapezoid":
        return np.trapezoid(points)

    def share(chosen):
        return len({c for z in chosen for c in zones[z]}) / len(set().union(*zones.values()))

    tops = [order[:k] for k in range(len(order) + 1)]
    if direction == "deletion":
        return np.trapezoid([0, *points], [share(top) for top in tops])
    return np.trapezoid([0, *points], [1 - share([z for z in zones if z not in t]) for t in tops])


def every_area(score, zones, depth, direction="deletion", kind="trapezoid"):
    known = {}

    def remembered(chosen):
        if frozenset(chosen) not in known:
            known[frozenset(chosen)] = score(chosen)
        return known[frozenset(chosen)]

    orders = itertools.permutations(zones, depth)
    scores = score if isinstance(score, Outputs) else remembered
    return {order: area(scores, zones, order, direction, kind) for order in orders}


def importances(predict, loss, X, y, zones, permutations):
    return np.array(
        [
            [loss(y, predict(masked(X, X[rows], zones, [zone]))) for rows in permutations]
            for zone in zones
        ]
    ) - loss(y, predict(X))


def shuffled_frame(frame, columns, rows):
    """The caller's own edit, in pandas or Polars."""
    if hasattr(frame, "with_columns"):
        return frame.with_columns(frame[column].gather(rows) for column in columns)
    out = frame.copy()
    for column in columns:
        out[column] = frame[column].take(rows).set_axis(frame.index)
    return out


def frame_importances(score, frame, permutations):
    """`score` takes a frame, and is lower for a better fit."""
    after = [
        [score(shuffled_frame(frame, [c], rows)) for rows in permutations] for c in frame.columns
    ]
    return np.array(after) - score(frame)


def steps(outputs):
    """The curve through these outputs, of which the first is unmasked."""
    return np.cumsum(
        [np.abs(b - a).mean() for a, b in itertools.pairwise(map(np.asarray, outputs))]
    )


def shapley(predict, X, donor, zones):
    """Shape (n, K, ...), as the mean over every order."""
    names, values = list(zones), 0
    orders = list(itertools.permutations(names))
    for order in orders:
        outputs = [predict(masked(X, donor, zones, order[:k])) for k in range(len(order) + 1)]
        drops = {zone: outputs[k] - outputs[k + 1] for k, zone in enumerate(order)}
        values = values + np.stack([drops[zone] for zone in names], axis=1)
    return values / len(orders)
