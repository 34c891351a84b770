"""Beside spectral-model-explainer and scikit-learn, on the named workloads."""

import time
from functools import partial
from unittest import mock

from benchmarks.measure import (
    against,
    duration,
    megabytes,
    peak_bytes,
    predict_seconds,
    ratio,
    seconds,
    sklearn_seconds,
    smx_seconds_an_order,
    table,
    times,
)
from benchmarks.workloads import Case
from maskcurve._models.caller import Caller

STREAMING = {"engine": "stacked", "max_batch_bytes": 2**27}
#: Beside SMX on standard, the stacked engine on deep and broad, and scikit-learn on wide and tall.
FLOORS = {
    "PLS": (1000, 30, 300, 20),
    "logistic": (1000, 30, 300, 20),
    "forest": (1000, 30, 300, 10),
    "SVC": (1000, 30, 100, 2),
    "MLP": (200, 4, 10, 2),
}
#: The stacked engine beside SMX: in one call, and streaming.
STACKED_FLOORS = {
    "PLS": (20, 50),
    "forest": (20, 50),
    "logistic": (20, 30),
    "MLP": (20, 30),
    "neighbours": (20, None),
    "SVC": (5, None),
}


def faithfulness():
    rows = []
    for name in [*FLOORS, "neighbours"]:
        case, peer = (
            Case(name, "standard", frame=True),
            101 * smx_seconds_an_order(name, "standard"),
        )
        named, steps = (
            seconds(partial(case.faithfulness, metric=case.shift)),
            seconds(case.faithfulness),
        )
        floor = FLOORS.get(name, [20])[0]
        rows.append(
            [
                name,
                *map(duration, (peer, named, steps)),
                ratio(peer / named, floor),
                times(peer / steps),
            ]
        )
    return table(
        ["model", "SMX", "ours, its shift", "ours, default", "ratio, its shift", "ratio, default"],
        rows,
    )


def default_metric():
    """The time of summed steps over that of the named shift."""
    rows = []
    for name in FLOORS:
        rows.append([name])
        for case in (Case(name, size) for size in ("standard", "deep", "broad")):
            cost = seconds(case.faithfulness) / seconds(
                partial(case.faithfulness, metric=case.shift)
            )
            rows[-1].append(against(times(cost), cost <= 1.5, "1.5x at most"))
    return table(["model", "standard", "deep", "broad"], rows)


def importance():
    rows = []
    for name, floors in (FLOORS | {"neighbours": (None,) * 4}).items():
        rows.append([name])
        for size, floor in zip(("wide", "tall"), floors[2:], strict=True):
            peer, ours = sklearn_seconds(name, size), seconds(Case(name, size).importance)
            rows[-1] += [duration(peer), ratio(peer / ours, floor)]
    return table(["model", "wide: scikit-learn", "ratio", "tall: scikit-learn", "ratio"], rows)


def engines():
    rows = []
    for name, (_, floor, *_) in FLOORS.items():
        rate = partial(Case(name, "standard").faithfulness, **STREAMING)
        each_variant = seconds(rate, 0) / rate().n_variants
        rows.append([name])
        for size in ("deep", "broad"):
            case = Case(name, size)
            study = case.faithfulness
            n_variants = min(2**case.size.zones, case.size.zones * case.size.orders)  # At most.
            stacked = each_variant * n_variants
            if stacked < 20:
                stacked = seconds(partial(study, engine="stacked"), 0)
            ours = seconds(study)
            rows[-1] += [duration(stacked), duration(ours), ratio(stacked / ours, floor)]
    columns = [
        f"{size}: {what}" for size in ("deep", "broad") for what in ("stacked", "auto", "ratio")
    ]
    return table(["model", *columns], rows)


def stacked_faithfulness():
    rows = []
    for name, floors in STACKED_FLOORS.items():
        study = Case(name, "standard", frame=True).faithfulness
        peer = 101 * smx_seconds_an_order(name, "standard")
        limit = predict_seconds(name, "standard", study(**STREAMING).n_variants)
        modes = {"one call": {"engine": "stacked"}, "streaming": STREAMING}
        for (mode, options), floor in zip(modes.items(), floors, strict=True):
            run = partial(study, **options)
            ours = seconds(run)
            shown = ratio(peer / ours, floor), times(peer / limit), inside_the_model(run)
            rows.append([name, mode, duration(ours), *shown, megabytes(peak_bytes(run))])
    return table(["model", "mode", "ours", "SMX / ours", "limit", "in the model", "peak"], rows)


def stacked_importance():
    rows = []
    for size, floor in (("wide", 3), ("tall", 1.5)):
        for name in ("PLS", "logistic", "MLP", "forest"):
            case, peer = Case(name, size), sklearn_seconds(name, size)
            runs = partial(case.importance, engine="stacked"), partial(case.importance, **STREAMING)
            ours = [seconds(run, 1) for run in runs]
            limit = predict_seconds(name, size, 10 * case.size.columns + 1)
            ratios = [ratio(peer / each, floor) for each in ours]
            rows.append([size, name, duration(ours[0]), *ratios, times(peer / limit)])
    return table(["workload", "model", "ours", "scikit-learn / ours", "streaming", "limit"], rows)


def inside_the_model(run):
    """The share of a study's time that the model's own calls take."""
    spent, call = [], Caller.__call__

    def timed(*arguments):
        start = time.perf_counter()
        answer = call(*arguments)
        spent.append(time.perf_counter() - start)
        return answer

    with mock.patch.object(Caller, "__call__", timed):
        start = time.perf_counter()
        run()
        share = sum(spent) / (time.perf_counter() - start)
    return against(f"{share:.0%}", share >= 0.75, "75%")
