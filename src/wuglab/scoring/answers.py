"""What the model writes after prompts that hold novel words, as text."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product
from numbers import Integral, Real
from typing import NamedTuple

import torch

from wuglab.errors import NOWHERE, InputError, Problem, tell
from wuglab.models.encoder import Encoder
from wuglab.models.loading import LanguageModel
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.checks import check_chat, special_tokens_in
from wuglab.scoring.generation import Prompt, Writer, ends_of_text
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.spelled_builder import versions
from wuglab.study import markup, spacing
from wuglab.study.design import Contrast, Item
from wuglab.study.rows import text_fault
from wuglab.words import Context, Line, Words

MAX_TOKENS = 40
MASKED_CANNOT_WRITE = "a masked model fills gaps, and cannot write on"
_OPEN_QUOTE = re.compile(r"(^|\s)[\"'*]+\Z")


class Decoding(NamedTuple):
    """A `temperature` of 0 is greedy. `seed` names the samples' random streams."""

    max_tokens: int
    temperature: float
    top_p: float
    samples: int
    seed: int

    @staticmethod
    def checked(
        max_tokens: int, temperature: float | None, top_p: float, samples: int, seed: int | None
    ) -> "Decoding":
        wholes = {"max_tokens": (max_tokens, 1), "samples": (samples, 1), "seed": (seed or 0, 0)}
        for name, (value, least) in wholes.items():
            if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
                raise InputError(f"{name} is {value!r}. Give a whole number, at least {least}.")
        asks_for_samples = samples > 1 or top_p != 1 or seed is not None
        temperature = float(asks_for_samples) if temperature is None else temperature
        if not isinstance(temperature, Real) or not 0 <= float(temperature) < math.inf:
            raise InputError(f"temperature is {temperature!r}. Give a number, at least 0.")
        if not isinstance(top_p, Real) or not 0 < float(top_p) <= 1:
            raise InputError(f"top_p is {top_p!r}. Give a number above 0, and at most 1.")
        if samples > 1 and not temperature:
            raise InputError("at temperature 0 all the samples would be alike. Raise it.")
        return Decoding(max_tokens, float(temperature), float(top_p), samples, int(seed or 0))


class Question(NamedTuple):
    prompt: str
    context: str = ""  # Read before the prompt.


class Answer(NamedTuple):
    question: int  # Its place among those that were asked.
    prompt: str
    seed: int
    spellings: tuple[str, ...]
    sample: int
    text: str


def _lines(contrast: Contrast, questions: Sequence[Question]) -> Iterator[tuple[int, list[Line]]]:
    """Any context and then the prompt. One with a blank is asked of each word in turn."""
    for place, question in enumerate(questions):
        prompt, context = map(markup.normalise_context, question)
        texts = [context, prompt] if context else [prompt]
        has_blank = any(markup.BLANK in markup.slots_of(text) for text in texts)
        for blank in contrast.blanks if has_blank and contrast.words else [""]:
            yield place, [Line(text, blank) for text in texts]


def check_prompts(
    builder: QueryBuilder, questions: Sequence[Question], before: Context, model: LanguageModel
) -> Iterator[Problem]:
    """Raises what keeps a prompt from being read at all."""
    builder = replace(builder, contrast=builder.contrast.with_blanks())
    if faults := list(check_chat(builder.rules, model)):
        yield from faults
        return
    for _, lines in _lines(builder.contrast, questions):
        quoted = f'"{lines[-1].sentence[:80]}"'
        if fault := next(filter(None, (text_fault(text, "prompt") for text, _ in lines)), ""):
            yield Problem(NOWHERE, fault, detail=quoted)
            continue
        builder.require_readable(lines, "prompt")
        for line in lines:
            yield from special_tokens_in(line.sentence, NOWHERE, builder.rules, model.encoder)
        if len(builder.asking([*before, *lines])) >= model.max_tokens:
            text = f"the prompt leaves no room in the {model.max_tokens} tokens that {model.name} "
            yield Problem(NOWHERE, f"{text}takes. Shorten it.", detail=quoted)


def answers(
    scorer: Scorer,
    builder: QueryBuilder,
    questions: Sequence[Question],
    words: Words,
    how: Decoding,
) -> list[Answer]:
    if words.edits and words.seeds[1:]:  # An edit knows a word by its place in one seed's table.
        scorer.under(words)  # For its checks.
        each = (words.of_seeds(slice(n, n + 1)) for n in range(len(words.seeds)))
        by_seed = [answers(scorer, builder, questions, own, how) for own in each]
        firsts = range(0, len(by_seed[0]), how.samples)
        return [a for first in firsts for own in by_seed for a in own[first : first + how.samples]]
    scorer, builder = scorer.under(words), replace(builder, contrast=builder.contrast.with_blanks())
    contrast, in_chat = builder.contrast, bool(builder.rules.chat)
    readers = list(versions(scorer, builder, words))
    labels, asked, width = [], [], readers[0].vectors.shape[1]
    for (place, lines), version in product(_lines(contrast, questions), readers):
        shown = [contrast.with_blank_named(*line) for line in lines]
        ids = version.builder.asking([*words.context, *lines])
        row = Item(0, "test", "unpaired", lines[0].category, " ".join(text for text, _ in lines))
        rivals = version.builder.rivals(row, words.context) or range(width)
        for (run, seed), sample in product(enumerate(version.seeds), range(how.samples)):
            first = run * width  # All the runs' words are in one table.
            own_ids = tuple(token - first if token < 0 else token for token in ids)
            stream = ("answer", how.seed, *shown, seed, sample)
            asked.append(Prompt(own_ids, tuple(first + word for word in rivals), stream))
            labels.append((place, shown[-1], seed, version.spellings, sample))
    table = torch.cat([version.vectors.flatten(0, 1) for version in readers])
    stops = ends_of_text(scorer.model, in_chat)
    writer = Writer(scorer, table, how.max_tokens, how.temperature, how.top_p, stops)
    written = writer.continued(asked)
    tell(scorer.editing.idle() if scorer.editing else ())
    return [
        Answer(*label, _text(builder.encoder, tokens, words.names, "" if in_chat else label[1]))
        for label, tokens in zip(labels, written, strict=True)
    ]


def _text(encoder: Encoder, tokens: Sequence[int], names: Sequence[str], before: str) -> str:
    """What follows the text `before`. A novel word has a space wherever a known one would."""
    text = ""
    for is_novel, group in groupby(tokens, lambda token: token < 0):
        some = list(group)
        if not is_novel:
            text += (
                encoder.after_a_word([some])[0] if before + text else encoder.backend.decode(some)
            )
        for token in some if is_novel else ():
            so_far = re.sub(r"\{[^{}]*\}", "0", before + text)
            space = "" if _OPEN_QUOTE.search(so_far) else spacing.between(so_far, "0")
            text += f"{space}{{{names[~token % len(names)]}}}"
    return text
