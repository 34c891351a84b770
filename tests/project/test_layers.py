import ast
from pathlib import Path

import maskcurve

PACKAGE = Path(maskcurve.__file__).parent
#: Each may import only those before it.
LAYERS = ["_types", "_jit", "kernels", "_core", "_inputs", "_models", "_metrics", "_engines"]
LAYERS += ["_evaluation", "_plots", "_results", "_studies", "smx"]


def imports_of(layer):
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_one_way():
    for place, layer in enumerate(LAYERS):
        own = {path[1] for path in imports_of(layer) if path[0] == "maskcurve"}
        assert own <= set(LAYERS[: place + 1]), layer


def test_the_core_knows_no_frames_and_no_estimators():
    assert not {path[0] for path in imports_of("_core")} & {"pandas", "polars", "sklearn"}
