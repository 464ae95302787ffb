"""Stock models and tokenizers, from the hub or a folder."""

import copy
import errno
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from torch import Tensor, nn
from transformers.models.auto import modeling_auto
from transformers.utils import import_utils

from wuglab.errors import InputError, first_few
from wuglab.models import checkpoint, hub
from wuglab.models.devices import out_of_memory
from wuglab.models.spec import ModelSpec

_OTHER_TASKS = ("Classification", "QuestionAnswering", "MultipleChoice")
_DEQUANTISED = ("fp8", "mxfp4", "compressed-tensors", "metal")


def load_stock(spec: ModelSpec, device: torch.device) -> Any:
    """The model with its pretrained head, read straight to the device in the dtype to hold."""
    config = load_config(spec)
    with quiet(), explained(spec), _loading_to(device):
        dtype = _dtype_to_hold(spec, config)
        model, loading = _auto_class(config).from_pretrained(
            spec.source,
            dtype=getattr(torch, dtype),
            device_map=None if device.type == "cpu" else {"": device},
            use_kernels=False,  # They are code that would be fetched from the hub.
            output_loading_info=True,
            **_dequantising(config),
            **_options(spec),
        )
        if dtype != spec.dtype:
            _restore_buffers(model, skeleton(spec, config))
    if missing := sorted(loading["missing_keys"]):
        reason = "it has no pretrained language-model head, or lacks weights"
        raise refusal(spec.name, f"{reason} ({first_few(missing, 2)})")
    return model


def _dtype_to_hold(spec: ModelSpec, config: Any) -> str:
    claimed = str(config.dtype or config.get_text_config().dtype).removeprefix("torch.")
    if claimed not in checkpoint.HALF or getattr(config, "quantization_config", None):
        return spec.dtype
    if not hub.local_weights(spec):
        hub.fetch(spec)
    return checkpoint.held_dtype(spec)


def skeleton(spec: ModelSpec, config: Any) -> Any:
    """The model's modules and buffers as they are built in float32, with no weights."""
    builder, trust = threading.get_ident(), {"trust_remote_code": spec.trust_remote_code}

    def emptied(module: nn.Module, name: str, weight: Tensor | None) -> Any:
        if weight is None or weight.is_meta or threading.get_ident() != builder:
            return None
        return nn.Parameter(weight.to("meta"), weight.requires_grad)

    emptying = nn.modules.module.register_module_parameter_registration_hook(emptied)
    with emptying, quiet(), torch.random.fork_rng([]):
        return _auto_class(config).from_config(copy.deepcopy(config), dtype=torch.float32, **trust)


def _restore_buffers(model: Any, in_float32: Any) -> None:
    """Built in half precision, a model also rounds what it computes for itself, such as Gemma's
    embedding scale. Its weights alone are to stay narrow."""
    saved, exact = model.state_dict(), dict(in_float32.named_buffers(remove_duplicate=False))
    for name, buffer in list(model.named_buffers(remove_duplicate=False)):
        if buffer.is_floating_point():
            owner, _, own_name = name.rpartition(".")
            wide = buffer.float() if name in saved else exact[name].to(buffer.device)
            setattr(model.get_submodule(owner), own_name, wide)


@contextmanager
def _loading_to(device: torch.device) -> Iterator[None]:
    # Of a checkpoint with .bin files alone, `transformers` would ask the hub for a conversion.
    switches = {"DISABLE_SAFETENSORS_CONVERSION": "1"}
    if device.type == "mps":  # It would copy weights from four threads, and crash.
        switches["HF_DEACTIVATE_ASYNC_LOAD"] = "1"
    # Merely importing GPT-Neo's code asks the hub for kernels, if there is a package to run them.
    no_kernels = mock.patch.object(import_utils, "is_kernels_available", lambda *_, **__: False)
    with mock.patch.dict(os.environ, switches), no_kernels:
        yield


def _dequantising(config: Any) -> dict[str, Any]:
    """A card that can keep a checkpoint in FP8 or MXFP4 would, unless it is asked not to."""
    scheme = getattr(config, "quantization_config", None)
    if not isinstance(scheme, dict) or scheme.get("quant_method") not in _DEQUANTISED:
        return {}
    config.quantization_config = scheme | {"dequantize": True}
    return {"config": config}


def _auto_class(config: Any) -> Any:
    if not _is_causal(config, (config.architectures or [""])[0]):
        return transformers.AutoModelForMaskedLM
    # Some causal models come only inside a wrapper that also takes images.
    wrapped = config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    if wrapped and config.model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def load_config(spec: ModelSpec) -> Any:
    if spec.revision and spec.folder:  # `transformers` would ignore it.
        raise InputError(f"{spec.name} is a folder, which has no revisions. Name each folder.")
    with quiet(), explained(spec):
        config = transformers.AutoConfig.from_pretrained(spec.source, **_options(spec))
    require_language_model(spec.name, config, (config.architectures or [""])[0])
    return config


def require_language_model(name: str, config: Any, class_name: str) -> None:
    if config.is_encoder_decoder:
        raise refusal(name, "it is an encoder-decoder, neither masked nor causal")
    if class_name.endswith(_OTHER_TASKS):
        raise refusal(name, f"it is a {class_name}, with no pretrained language-model head")


def load_tokenizer(spec: ModelSpec) -> Any:
    with quiet(), explained(spec):
        tokenizer = transformers.AutoTokenizer.from_pretrained(spec.source, **_options(spec))
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # Made from no files at all.
        raise InputError(f"{spec.name} has no tokenizer files. Save the tokenizer beside it.")
    return tokenizer


def _options(spec: ModelSpec) -> dict[str, Any]:
    return {"revision": spec.revision, "trust_remote_code": spec.trust_remote_code}


def _is_causal(config: Any, class_name: str) -> bool:
    """A model with code of its own lists its classes in `auto_map`, under any names."""
    listed = getattr(config, "auto_map", None) or {}
    classes = {auto: str(path).rpartition(".")[2] for auto, path in listed.items()}
    if class_name.endswith("ForMaskedLM") or class_name == classes.get("AutoModelForMaskedLM"):
        return False
    if "AutoModelForCausalLM" in classes:
        return True
    can_mask = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    can_mask |= "AutoModelForMaskedLM" in classes and not class_name.endswith("ForCausalLM")
    return not can_mask or bool(getattr(config, "is_decoder", False))


def is_causal_model(model: Any) -> bool:
    """A class from elsewhere, whose name does not say, is causal if it never reads ahead."""
    name, is_stock = type(model).__name__, type(model).__module__.startswith("transformers.")
    if not is_stock and not name.endswith(("ForMaskedLM", "ForCausalLM")):
        with suppress(Exception):  # Verification will say what is wrong with it.
            ids = torch.tensor([[5, 6, 7, 8], [5, 6, 9, 10]], device=model.device)
            first, second = (model(input_ids=row[None])["logits"][0, :2] for row in ids)
            return torch.allclose(first, second, rtol=1e-5, atol=1e-5)
    return _is_causal(model.config, name)


def refusal(name: str, reason: str) -> InputError:
    return InputError(f"cannot use {name}: {reason}. Choose another masked or causal model.")


@contextmanager
def explained(spec: ModelSpec) -> Iterator[None]:
    """Turns a failure to fetch or read into its cause and cure."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each library under `transformers` raises its own kinds.
        causes = list(_causes(error))
        if any(map(out_of_memory, causes)):
            raise
        for cause in causes:
            full = getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            if full or os.strerror(errno.ENOSPC) in str(cause):
                text = f"no space is left for {spec.name}. HF_HOME says where models are kept"
                raise OSError(errno.ENOSPC, text) from None
        at = f" at revision {spec.revision}" if spec.revision else ""
        said = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot load the model {spec.name}{at}. {_cure(spec, causes)}\n  ({said})"
        ) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _cure(spec: ModelSpec, causes: list[BaseException]) -> str:
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        return (
            f"It is gated. Accept its terms at huggingface.co/{spec.name}, and then log in with "
            "`hf auth login` or set HF_TOKEN."
        )
    if "trust_remote_code" in str(causes[0]):
        return "It needs its own code to run. If you trust that, pass --trust-remote-code."
    if spec.folder and (spec.folder / "adapter_config.json").exists():
        return (
            "The folder holds a PEFT adapter. Merge it into its base model with "
            "merge_and_unload(), save that with its tokenizer, and pass the new folder."
        )
    if spec.folder:
        return "The folder must hold a config, weights and a tokenizer."
    return (
        "Check the name and revision on huggingface.co, or pass a folder. "
        "For use offline, first run `wuglab download` on a connected machine."
    )


@contextmanager
def quiet() -> Iterator[None]:
    """No load reports, which list harmless unused weights. Bars are for terminals only."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars and not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars and not logging.is_progress_bar_enabled():
            logging.enable_progress_bar()
