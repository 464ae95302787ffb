"""Stock models and tokenizers, from the hub or a folder."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
import transformers
from huggingface_hub.errors import GatedRepoError
from transformers.models.auto import modeling_auto

from wuglab.errors import InputError, first_few
from wuglab.models.devices import out_of_memory
from wuglab.models.spec import ModelSpec

_OTHER_TASKS = ("Classification", "QuestionAnswering", "MultipleChoice")


def load_stock(spec: ModelSpec, device: torch.device) -> Any:
    """The model with its pretrained head, read straight to the device in the dtype asked for."""
    config = load_config(spec)
    auto: Any = transformers.AutoModelForMaskedLM
    if is_causal(config, (config.architectures or [""])[0]):
        auto = transformers.AutoModelForCausalLM
    # Of a checkpoint with .bin files alone, `transformers` would ask the hub for a conversion.
    unconverted = mock.patch.dict(os.environ, DISABLE_SAFETENSORS_CONVERSION="1")
    with quiet(), explained(spec), unconverted:
        model, found = auto.from_pretrained(
            spec.source,
            dtype=getattr(torch, spec.dtype),
            device_map=None if device.type == "cpu" else {"": device},
            use_kernels=False,  # They are code that would be fetched from the hub.
            output_loading_info=True,
            **_options(spec),
        )
    if missing := sorted(found["missing_keys"]):
        reason = "it has no pretrained language-model head, or lacks weights"
        raise refusal(spec.name, f"{reason} ({first_few(missing, 2)})")
    return model


def load_config(spec: ModelSpec) -> Any:
    if spec.revision and spec.folder:  # `transformers` would ignore it.
        raise InputError(f"{spec.name} is a folder, which has no revisions. Name each folder.")
    with quiet(), explained(spec):
        config = transformers.AutoConfig.from_pretrained(spec.source, **_options(spec))
    saved_as = (config.architectures or [""])[0]
    if config.is_encoder_decoder:
        raise refusal(spec.name, "it is an encoder-decoder, neither masked nor causal")
    if saved_as.endswith(_OTHER_TASKS):
        raise refusal(spec.name, f"it is a {saved_as}, with no pretrained language-model head")
    return config


def load_tokenizer(spec: ModelSpec) -> Any:
    with quiet(), explained(spec):
        tokenizer = transformers.AutoTokenizer.from_pretrained(spec.source, **_options(spec))
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # Made from no files at all.
        raise InputError(f"{spec.name} has no tokenizer files. Save the tokenizer beside it.")
    return tokenizer


def _options(spec: ModelSpec) -> dict[str, Any]:
    return {"revision": spec.revision, "trust_remote_code": spec.trust_remote_code}


def is_causal(config: Any, class_name: str) -> bool:
    if class_name.endswith("ForMaskedLM"):
        return False
    can_mask = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    return not can_mask or bool(getattr(config, "is_decoder", False))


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
