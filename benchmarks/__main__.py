"""``python -m benchmarks [name ...]`` prints tables, and rewrites those that the manual shows."""

import argparse
import os
import platform
import re
import warnings
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks import breadth, explanations, growth, inference, peers, scale, tables, verdicts

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def machine():
    packages = "numpy", "numba", "scikit-learn", "spectral-model-explainer"
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), {blas['internal_api']} with "
        f"{blas.get('architecture')} kernels, Python {platform.python_version()},\n"
        + ", ".join(f"{name} {version(name)}" for name in packages)
        + "."
    )


SECTIONS = [
    machine,
    peers.faithfulness,
    peers.importance,
    peers.default_metric,
    verdicts.verdicts,
    tables.mixed,
    tables.network,
    inference.calibration,
    inference.folds,
    explanations.each_row,
    explanations.shapley,
    growth.large_nulls,
    growth.usual_sizes,
    growth.preprocessing,
    growth.tenfold,
    peers.engines,
    peers.stacked_faithfulness,
    peers.stacked_importance,
    scale.nulls,
    scale.aopc,
    scale.memory,
    scale.cores,
    breadth.small,
    breadth.interfaces,
    breadth.models,
]


def main():
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(sections))
    warnings.simplefilter("ignore")  # The models' own, about convergence and deprecation.
    for name in parser.parse_args().names or sections:
        text = sections[name]()
        print(f"{name}\n{text}\n", flush=True)
        marked = rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        page = re.sub(
            marked, f"\n{text}\n\n", PAGE.read_text(encoding="utf-8"), count=1, flags=re.DOTALL
        )
        PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
