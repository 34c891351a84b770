"""Large nulls, exact answers, memory and cores."""

from functools import partial

import numpy as np
import smx
from threadpoolctl import threadpool_limits

import maskcurve as mc
from benchmarks.measure import (
    against,
    duration,
    megabytes,
    peak_bytes,
    ratio,
    seconds,
    smx_seconds_an_order,
    table,
    times,
)
from benchmarks.workloads import Case, Size


def nulls():
    peer, rows, took = smx_seconds_an_order("PLS", "broad"), [], {}
    for orders, floor in ((10**6, 100_000), (10**7, None)):
        study = Case("PLS", Size(100, 1000, 40, orders)).faithfulness
        took[orders], peak = seconds(study, 0), peak_bytes(study)
        note = f"{ratio(peer * orders / took[orders], floor)} SMX's rate"
        note += "" if floor else f"; {times(took[orders] / took[10**6])} the time of a million"
        memory = against(megabytes(peak), peak < 2**30, "1 GiB")
        rows.append([f"{orders:,} orders, 40 zones", duration(took[orders]), memory, note])
    studies = {"1,000,000 orders, 20 zones": Case("PLS", Size(100, 1000, 20, 10**6)).faithfulness}
    for zones in (12, 14):
        case = Case("PLS", Size(100, 1000, zones))
        studies[f"exact null, {zones} zones"] = partial(case.faithfulness, null="exact")
    for zones in (20, 40):
        case = Case("PLS", Size(100, 1000, zones))
        studies[f"extremes, {zones} zones"] = partial(
            mc.extremes, case.model, case.X, zones=case.zones
        )
    for zones in (16, 40):
        case = Case("PLS", Size(100, 1000, zones))
        arguments = case.model, case.X, case.zones.names
        studies[f"normalized AOPC, {zones} zones"] = partial(
            mc.normalized_aopc, *arguments, zones=case.zones
        )
    for label, study in studies.items():
        ours = seconds(study, 0)
        shown = (
            against(duration(ours), ours < 0.5, "0.5 s") if "null, 12" in label else duration(ours)
        )
        rows.append([label, shown, megabytes(peak_bytes(study)), ""])
    return table(["study", "time", "peak", ""], rows)


def aopc():
    rows = []
    for name in ("PLS", "logistic", "SVC", "forest"):
        case = Case(name, Size(100, 1000, 9), frame=True)
        theirs = partial(smx.normalized_progressive_masking_faithfulness, case.model, case.X)
        peer = seconds(partial(theirs, case.cuts, case.ranking, n_random_rankings=0), 0)
        arguments = case.model, case.X, case.zones.names
        ours = seconds(partial(mc.normalized_aopc, *arguments, zones=case.zones, fill="zero"))
        rows.append([name, duration(peer), duration(ours), ratio(peer / ours, 100)])
    return table(["model", "SMX", "ours", "ratio"], rows)


def memory():
    rows, budget = [], 2**25
    for n_rows, n_repeats in ((5000, 10), (5000, 1000), (50_000, 10)):
        study = partial(Case("logistic", Size(n_rows, 30)).importance, n_repeats=n_repeats)
        peaks = [
            peak_bytes(partial(study, engine=e, max_batch_bytes=budget))
            for e in ("stacked", "auto")
        ]
        shown = [against(megabytes(peak), peak <= budget, megabytes(budget)) for peak in peaks]
        rows.append([f"{n_rows:,}", f"{n_repeats:,}", *shown])
    return table(["rows", "repeats", "stacked", "auto"], rows)


def _python_model(X):
    return np.array([sum(row) for row in X.tolist()])


def cores():
    case = Case("PLS", "standard")
    studies = {
        "PLS, 40 zones, 300,000 orders": Case("PLS", Size(100, 1000, 40, 300_000)).faithfulness,
        "forest, 40 zones, 10,000 orders": Case("forest", Size(100, 1000, 40, 10_000)).faithfulness,
        "SVC, 40 zones, 3,000 orders": Case("SVC", Size(100, 1000, 40, 3000)).faithfulness,
        "forest, importance, tall, 60 repeats": partial(
            Case("forest", "tall").importance, n_repeats=60
        ),
        "SVC, importance, wide, 60 repeats": partial(Case("SVC", "wide").importance, n_repeats=60),
        "SVC, standard, stacked": partial(Case("SVC", "standard").faithfulness, engine="stacked"),
        "a function that holds the GIL, deep": partial(
            mc.faithfulness, _python_model, case.X, case.zones.names, zones=case.zones, null=10_000
        ),
    }
    rows = []
    for label, study in studies.items():
        with threadpool_limits(1):
            one = seconds(study, 2)
        study(n_jobs=2)  # Starts the workers.
        two = seconds(partial(study, n_jobs=2), 2)
        rows.append([label, duration(one), duration(two), ratio(one / two, 1.6)])
    return table(["study", "one core", "n_jobs=2", "ratio"], rows)
