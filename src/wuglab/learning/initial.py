"""The vectors that learning starts from."""

from collections.abc import Sequence

import numpy as np
import safetensors
import safetensors.torch

from wuglab.errors import InputError
from wuglab.models.loading import LanguageModel
from wuglab.seeding import named_rng
from wuglab.study.design import Contrast
from wuglab.study.settings import Settings

NOISE = {"gaussian": 1.0, "mean": 0.1, "words": 0.0, "file": 0.0}


def initial_vectors(
    model: LanguageModel, contrast: Contrast, settings: Settings, seeds: Sequence[int]
) -> np.ndarray:
    """[seeds, words, sides, dim]: a centre, plus noise in units of the vocabulary's spread."""
    vocabulary = model.vocabulary
    shape = vocabulary.mean.shape
    words = []
    for word in contrast.words:
        centre = vocabulary.mean
        if settings.init == "words":
            centre = _mean_of_words(model, word, settings)
        elif settings.init == "file":
            centre = _from_file(model, contrast.name, word, settings, seeds)
        noise = [named_rng("start", contrast.name, word, s).standard_normal(shape) for s in seeds]
        words.append(centre + (settings.init_noise or 0) * vocabulary.spread * np.array(noise))
    return np.stack(words, 1).astype(np.float32)


def _mean_of_words(model: LanguageModel, word: str, settings: Settings) -> np.ndarray:
    given = settings.init_words
    listed = given.get(word.casefold(), ()) if isinstance(given, dict) else given
    if not listed or not all(listed):
        raise InputError(f"init is 'words', but init_words lists none for '{word}'. Add some.")
    tokens = model.tokens.single(listed)
    if None in tokens:
        raise InputError(
            f"init_words: '{listed[tokens.index(None)]}' is not one token in {model.name}. "
            "Choose another word."
        )
    return model.vocabulary.vectors([t for t in tokens if t is not None]).mean(0)


def _from_file(
    model: LanguageModel, contrast: str, word: str, settings: Settings, seeds: Sequence[int]
) -> np.ndarray:
    """Under the word's name, or as an earlier run's `vectors.safetensors` has it."""
    path, dim = settings.init_file, model.network.dim
    if path is None:
        raise InputError("init is 'file', but init_file is not set. Name a safetensors file.")
    try:
        stored = safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a readable safetensors file ({error}).") from None
    name = word if word in stored else f"{contrast}/trained/{word}"
    sides = []
    for key in [name, f"{name}/output"][: len(model.vocabulary.sides)]:
        if key not in stored:
            raise InputError(f"{path}: no tensor '{key.replace(name, word)}' or '{key}'. Add it.")
        rows = np.atleast_2d(stored[key].float().numpy())
        if rows.shape[1:] != (dim,) or not np.isfinite(rows).all():
            raise InputError(f"{path}: '{key}' must be finite, and [{dim}] or [seeds, {dim}].")
        sides.append(rows[np.array(seeds) % len(rows)])
    return np.stack(sides, 1)
