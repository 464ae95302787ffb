"""Where a model runs, and at what precision."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from wuglab.errors import InputError, first_line

_FAILURES = (RuntimeError, AssertionError, ImportError)
# Only CUDA's own allocator has an exception for it. The others raise a plain `RuntimeError`.
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",  # The CPU on Linux and macOS.
    "cannot allocate memory",
    "not enough memory",  # The CPU on Windows.
    "bad_alloc",
    "bad allocation",
    "invalid buffer size",  # MPS, for one tensor that is too large.
    "insufficient memory",
    "status_alloc_failed",  # cuBLAS and cuDNN.
)


def asked_device(name: str) -> str:
    """`WUGLAB_DEVICE` says what `auto` means on this machine."""
    return os.environ.get("WUGLAB_DEVICE") or name if name == "auto" else name


def choose_device(name: str, holding: torch.device | None = None) -> tuple[torch.device, str]:
    """Also gives the reason, if `auto` had to pass over a GPU. Under `auto`, a GPU that is already
    `holding` the model keeps it."""
    name = asked_device(name)
    if name == "auto" and holding is not None and holding.type in ("cuda", "mps"):
        return holding, ""
    if name != "auto":
        try:
            return _tried(name), ""
        except _FAILURES as error:
            raise InputError(
                f"no device '{name}' that torch can use here ({first_line(error)}). "
                "Try auto, cpu, cuda, cuda:1 or mps."
            ) from None
    passed_over = ""
    for gpu, present in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
        if present.is_available():
            try:
                return _tried(gpu), ""
            except _FAILURES as error:
                passed_over = f"torch cannot use the GPU, so the CPU runs ({first_line(error)})."
    return torch.device("cpu"), passed_over


def _tried(name: str) -> torch.device:
    """A card that torch has no kernels for is listed as available, and fails only when used."""
    ones = torch.ones(2, 2, device=name)
    (ones @ ones).sum().item()
    return ones.device


def out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(w in str(error).lower() for w in _OUT_OF_MEMORY)
    )


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Full float32 and no gradients, whatever the caller has turned on. Their settings come back.

    Every public call that computes runs inside this.
    """
    try:
        with _PRECISION, ExitStack() as modes:
            modes.enter_context(torch.inference_mode(False))
            modes.enter_context(torch.no_grad())
            # A backward pass would else get a thread of its own, and MPS is not thread-safe.
            modes.enter_context(torch.autograd.set_multithreading_enabled(False))
            if torch.get_default_device().type != "cpu":
                modes.enter_context(torch.device("cpu"))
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


class _Precision:
    """torch's switches hold for all threads. The first call to enter sets them, and the last to
    leave puts them back."""

    def __init__(self) -> None:
        self._lock, self._calls, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                _pin_precision(self._undo)
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                self._undo.close()


_PRECISION = _Precision()


def _pin_precision(undo: ExitStack) -> None:
    """No TF32 in products or convolutions, and no kernel that is chosen by a timing."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    kinds = (backends.cuda.matmul, mkldnn.matmul, cudnn.conv, cudnn.rnn, mkldnn.conv, mkldnn.rnn)
    for kind in kinds:
        undo.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
    # torch will not tell its older switches, once one of the newer was set by itself.
    overall, in_cudnn = "highest", True
    with suppress(RuntimeError):
        overall = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        in_cudnn = cudnn.allow_tf32
    undo.callback(torch.set_float32_matmul_precision, overall)
    undo.callback(setattr, cudnn, "allow_tf32", in_cudnn)
    undo.callback(torch.set_default_dtype, torch.get_default_dtype())
    for name in ("deterministic", "benchmark"):
        undo.callback(setattr, cudnn, name, getattr(cudnn, name))

    torch.set_float32_matmul_precision("highest")
    torch.set_default_dtype(torch.float32)
    cudnn.allow_tf32, cudnn.deterministic, cudnn.benchmark = False, True, False
    for kind in kinds:
        kind.fp32_precision = "ieee"
