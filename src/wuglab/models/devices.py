"""Where a model runs, and at what precision."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch

from wuglab.errors import InputError

_FAILURES = (RuntimeError, AssertionError, ImportError)


def choose_device(name: str) -> tuple[torch.device, str]:
    """Also gives the reason, if `auto` had to pass over a GPU."""
    if name != "auto":
        try:
            return _tried(name), ""
        except _FAILURES as error:
            raise InputError(
                f"no device '{name}' that torch can use here ({_first_line(error)}). "
                "Try auto, cpu, cuda, cuda:1 or mps."
            ) from None
    passed_over = ""
    for gpu, present in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
        if present.is_available():
            try:
                return _tried(gpu), ""
            except _FAILURES as error:
                passed_over = f"torch cannot use the GPU, so the CPU runs ({_first_line(error)})."
    return torch.device("cpu"), passed_over


def _tried(name: str) -> torch.device:
    """A card that torch has no kernels for is listed as available, and fails only when used."""
    ones = torch.ones(2, 2, device=name)
    (ones @ ones).sum().item()
    return ones.device


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:150]


def out_of_memory(error: BaseException) -> bool:
    """MPS and the CPU raise a plain `RuntimeError`."""
    said = ("out of memory", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(words in str(error) for words in said)
    )


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Full float32 and no gradients, whatever the caller has turned on. Their settings come back.

    Every public call that computes runs inside this.
    """
    backends = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore
    chosen = [backend.fp32_precision for backend in backends]
    overall = "highest"
    with suppress(RuntimeError):  # torch will not say, once a backend was set by itself.
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        with ExitStack() as modes:
            modes.enter_context(torch.inference_mode(False))
            modes.enter_context(torch.no_grad())
            for kind in ("cpu", "cuda", "mps"):
                if torch.is_autocast_enabled(kind):
                    modes.enter_context(torch.autocast(kind, enabled=False))
            yield
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        raise InputError(
            "the device ran out of memory. Try --dtype bfloat16, a smaller --batch-size, or "
            "another --device."
        ) from None
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(backends, chosen, strict=True):
            backend.fp32_precision = precision
