"""Every choice that a run makes. docs/reference.md describes each one."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from wuglab.errors import NOWHERE, Place, Problem, note, raise_fatal, suggest
from wuglab.study.markup import tidy

Count = Annotated[int, Field(ge=1, le=100_000)]
Amount = Annotated[float, Field(ge=0)]
Layer = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Rates = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1)]

_ASCENDING = ("rates", "exposure_counts", "intervention_layers")
PATHS = ("exemplars", "init_file", "ordinary_text")
# Studies that were written for format 1 or 2 may hold these, and still open.
_RETIRED = {
    "resamples": "intervals need no bootstrap",
    "random_plane": "the random plane is always matched in length",
}


class Settings(BaseModel):
    """As the user gave them. `None` leaves the choice to the piece that owns the setting, or to
    the run. These flat keys are an adapter: a piece's arguments are checked against them."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    # The model
    model: str = "google-bert/bert-base-uncased"
    revision: str | None = None
    label: str | None = None
    device: str = "auto"
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    batch_size: Count | None = None

    # The stimuli
    contrasts: tuple[str, ...] = ()
    language: str | None = None
    encoding: str | None = None
    test_set: Literal["different", "identical"] = "different"
    detokenize: bool | None = None
    separator: str | None = None
    chat: bool | Literal["prompts"] = False
    system: str | None = None
    learners: str | None = None
    context: str | None = None
    probe: str | None = None
    options: str | None = None
    answer: str | None = None
    preference: bool = False
    relearn: str | None = None
    human: str | None = None
    by: tuple[str, ...] = ()
    units: tuple[str, ...] = ()

    # The start
    seeds: Count | None = None
    first_seed: int = Field(default=0, ge=0)
    init: Literal["mean", "gaussian", "words", "file", "analogy"] | None = None
    init_noise: Amount | None = None
    init_words: tuple[str, ...] | dict[str, tuple[str, ...]] = ()
    init_file: str | None = None
    output_bias: Literal["mean"] | float = "mean"

    # Training
    steps: Count | None = None
    rates: Rates | None = None
    rate_unit: Literal["spread", "absolute"] | None = None
    optimizer: Literal["adam", "sgd"] | None = None
    weight_decay: Amount | None = None
    loss: Literal["slot", "sentence", "authors"] | None = None
    guard: bool | None = None
    stop_probability: Share | None = None
    intrusion_limit: Share | None = None
    ordinary_text: str | None = None
    selection: Literal["dev", "last"] | None = None
    dev_every: Count | None = None
    dev_items: Count | None = None
    trajectories: bool | None = None
    path: Literal["auto", "full"] = "auto"

    # Testing
    score: Literal["slot", "sentence", "words"] | None = None
    other_words: Literal["visible", "masked"] = "visible"
    per_token: bool = False
    similarity: Literal["states", "vectors"] | None = None
    ties: Literal["chance", "wrong"] = "chance"
    confidence: float = Field(default=0.95, gt=0.5, lt=1)

    # Other conditions, and analyses
    conditions: dict[str, dict[str, JsonValue]] = {}
    in_context: bool = False
    spellings: bool | tuple[str, ...] = False
    analogy: bool | None = None
    analogy_words: Count | None = None
    exemplars: str | None = None
    n_exemplars: int = Field(default=500, ge=3)
    exemplar_order: Literal["frequent", "random"] = "frequent"
    exemplar_forms: Literal["forms", "lemmas"] = "forms"
    region_dims: Count | None = None
    movement_axis: Literal["between", "toward"] | None = None
    paper_only: bool = False
    controls: bool | None = None
    null_draws: Count | None = None
    robustness: bool | None = None
    exposure_sets: Count | None = None
    exposure_seeds: Count | None = None
    exposure_counts: tuple[Count, ...] | None = None
    layers: bool = False
    interventions: bool = False
    intervention_items: Annotated[int, Field(ge=2)] | None = None
    intervention_layers: Annotated[tuple[Layer, ...], Field(min_length=1)] | None = None
    surprisal: bool = False
    prompts: tuple[str, ...] = ()
    max_tokens: Count | None = None

    @field_validator(*_ASCENDING, "contrasts", "init_words", "by", "units", mode="before")
    @classmethod
    def _as_list(cls, value: Any, info: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, dict):
            return {str(k).casefold(): [v] if isinstance(v, str) else v for k, v in value.items()}
        values = list(value) if isinstance(value, list | tuple) else [value]
        if info.field_name == "contrasts":
            return ["-".join(map(str, v)) if isinstance(v, list | tuple) else v for v in values]
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else values

    @field_validator("prompts", mode="before")
    @classmethod
    def _one_or_more(cls, value: Any) -> Any:
        """A comma does not divide prompts."""
        return [value] if isinstance(value, str) else value

    @field_validator("spellings", mode="before")
    @classmethod
    def _switch_or_list(cls, value: Any) -> Any:
        if isinstance(value, str) and value.casefold() not in ("true", "false", "yes", "no"):
            value = value.split(",")
        return [tidy(str(text)) for text in value] if isinstance(value, list | tuple) else value

    def with_chat_context(self, columns: Iterable[str]) -> Self:
        """In a chat, one of the `columns` that is called `context` needs no naming."""
        named = [name for name in columns if name.casefold() == "context"]
        is_implied = self.chat is True and not self.context and named
        return self.model_copy(update={"context": named[0]}) if is_implied else self

    @field_validator(*_ASCENDING)
    @classmethod
    def _ascending(cls, values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        return values and tuple(sorted(set(values)))

    @property
    def asks_for_a_preference(self) -> bool:
        """Whether the test items have alternatives, of which none is wrong."""
        return self.preference or bool(self.options and not self.answer)

    def shareable(self) -> dict[str, Any]:
        """As JSON, with each file's name in place of its path."""
        values = self.model_dump(mode="json")
        return values | {key: os.path.basename(values[key]) for key in PATHS if values[key]}


class Resolved(Settings):
    """With every choice made, also those of the built-in pieces."""

    label: str
    seeds: Count
    loss: str  # type: ignore[assignment]  # The objective's name.
    controls: bool
    null_draws: Count
    robustness: bool
    counterbalanced: bool = True  # Whether starts that are drawn alike are exchanged.

    @property
    def random_starts(self) -> bool:
        return bool(self.init_noise) or self.loss == "authors"

    @property
    def seed_numbers(self) -> tuple[int, ...]:
        return tuple(range(self.first_seed, self.first_seed + self.seeds))


def parse_settings(
    values: Mapping[str, Any], where: Place = NOWHERE, also: tuple[str, ...] = ()
) -> Settings:
    """Validate settings. `also` names keys that the caller handles, for the suggestions."""
    problems = []
    if values.get("random_plane", "matched") != "matched":
        text = "random_plane is gone: the random plane is always matched in length. Take it out."
        problems.append(Problem(where, text))
    try:
        settings = Settings(**{key: value for key, value in values.items() if key not in _RETIRED})
    except ValidationError as error:
        for fault in error.errors():
            key = str(fault["loc"][0])
            if key == "trust_remote_code":
                text = "a study cannot turn on remote code. Pass --trust-remote-code yourself."
            elif key in ("conditions", "analyses"):
                text = (
                    "a study file runs no code, and nor does a sweep. A built-in condition is "
                    "written as `conditions: {hard: {like: trained, rates: [0.01]}}`. Pass your "
                    f"own {key} to wuglab.run in Python."
                )
            elif fault["type"] == "extra_forbidden":
                text = f"unknown setting '{key}'. {suggest(key, [*Settings.model_fields, *also])}"
            else:
                text = f"{key} is {values[key]!r}. {fault['msg']}."
            problems.append(Problem(where, text))
    raise_fatal(problems)
    return settings


def retired_notes(values: Mapping[str, Any]) -> list[Problem]:
    return [note(f"{key} has no effect: {why}.") for key, why in _RETIRED.items() if key in values]
