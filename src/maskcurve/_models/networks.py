"""The adapter for PyTorch modules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

from maskcurve._core.budget import MIB
from maskcurve._models.adapter import Adapter
from maskcurve._models.kinds import derives_from

#: A network is quickest while its input and all its activations fit the cache.
_STREAM = 8 * MIB


def adapt(module: Any) -> Adapter:
    run, allocates = partial(_run, module), partial(_activations, module)
    return Adapter(("predict",), run, takes="array", stream_bytes=_STREAM, allocates=allocates)


def embeds(module: Any) -> bool:
    """Whether it looks whole numbers up in a table."""
    kinds = "torch.Embedding", "torch.EmbeddingBag"
    return any(derives_from(part, kind) for part in module.modules() for kind in kinds)


def call_own_method(module: Any, method: str, data: Any) -> Any:
    with _evaluating(module):
        return getattr(module, method)(data)


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    try:
        if any(training for _, training in modes):
            module.eval()
        with import_module("torch").no_grad():
            yield
    finally:
        for part, training in modes:  # Outer parts come first, and set those inside them.
            if part.training != training:
                part.train(training)


def _run(module: Any, method: str, data: Any) -> Any:
    torch = import_module("torch")
    tensor = torch.as_tensor(data)
    weights = (w for w in chain(module.parameters(), module.buffers()) if w.is_floating_point())
    if (like := next(weights, None)) is not None:
        codes = not tensor.is_floating_point() and (tensor is data or embeds(module))
        tensor = tensor.to(like.device, None if codes else like.dtype)
    with _evaluating(module):
        answer = module(tensor)
    if not isinstance(answer, torch.Tensor):
        raise TypeError(
            f"the network returned {type(answer).__name__}, and not one tensor; wrap it in a "
            "module whose forward returns the output to study"
        )
    return answer


def _activations(module: Any, call: Callable[[], Any]) -> int:
    sizes: list[int] = []

    def note(part: Any, inputs: Any, output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        sizes.extend(getattr(each, "nbytes", 0) for each in outputs)

    # Compiled modules take no hooks.
    parts = [part for part in module.modules() if not derives_from(part, "torch.ScriptModule")]
    hooks = [part.register_forward_hook(note) for part in parts]
    try:
        call()
    finally:
        for hook in hooks:
            hook.remove()
    # A layer's input is freed once its output is made.
    return sum(sorted(sizes)[-3:])
