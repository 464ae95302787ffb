"""Every choice that a run makes. docs/reference.md describes each one."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from wuglab.errors import NOWHERE, Place, Problem, raise_fatal, suggest

Count = Annotated[int, Field(ge=1, le=100_000)]
Amount = Annotated[float, Field(ge=0)]
PATHS = ("exemplars", "init_file")


class Settings(BaseModel):
    """`None` means that the planner chooses, from the model and the study."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    # The model
    model: str = "google-bert/bert-base-uncased"
    revision: str | None = None
    device: str = "auto"
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    batch_size: Count = 128

    # The stimuli
    contrasts: tuple[str, ...] = ()
    language: str | None = None
    encoding: str | None = None
    test_set: Literal["different", "identical"] = "different"
    detokenize: bool | None = None

    # Learning
    seeds: Count | None = None
    first_seed: int = Field(0, ge=0)
    steps: Count = 70
    rates: tuple[Annotated[float, Field(gt=0)], ...] = Field((0.001, 0.01), min_length=1)
    optimizer: Literal["adam", "sgd"] = "adam"
    weight_decay: Amount = 0.0
    loss: Literal["slot", "sentence", "authors"] | None = None
    init: Literal["gaussian", "mean", "words", "file"] = "gaussian"
    init_noise: Amount | None = None
    init_words: tuple[str, ...] | dict[str, tuple[str, ...]] = ()
    init_file: str | None = None
    output_bias: Literal["mean"] | float = "mean"
    selection: Literal["dev", "last"] = "dev"
    dev_every: Count | None = None
    dev_items: Count | None = None
    path: Literal["auto", "full"] = "auto"

    # Testing
    score: Literal["slot", "sentence"] | None = None
    per_token: bool = False
    ties: Literal["chance", "wrong"] = "chance"
    in_context: bool = False
    confidence: float = Field(0.95, gt=0.5, lt=1)
    resamples: int = Field(2000, ge=100, le=100_000)

    # Exemplars and analyses
    exemplars: str | None = None
    n_exemplars: int = Field(500, ge=3)
    exemplar_order: Literal["frequent", "random"] = "frequent"
    exemplar_forms: Literal["forms", "lemmas"] = "forms"
    region_dims: Count = 2
    movement_axis: Literal["between", "toward"] = "between"
    paper_only: bool = False
    controls: bool | None = None
    robustness: bool = True
    exposure_sets: Count = 100
    exposure_seeds: Count = 3

    @field_validator("rates", "contrasts", "init_words", mode="before")
    @classmethod
    def _as_list(cls, value: Any, info: Any) -> Any:
        if isinstance(value, dict):
            return {str(k).casefold(): [v] if isinstance(v, str) else v for k, v in value.items()}
        values = list(value) if isinstance(value, list | tuple) else [value]
        if info.field_name == "contrasts":
            return ["-".join(map(str, v)) if isinstance(v, list | tuple) else v for v in values]
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else values

    @field_validator("rates")
    @classmethod
    def _ascending(cls, rates: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(rates)))

    @property
    def seed_numbers(self) -> range:
        return range(self.first_seed, self.first_seed + (self.seeds or 0))


def parse_settings(
    values: Mapping[str, Any], where: Place = NOWHERE, also: tuple[str, ...] = ()
) -> Settings:
    """Validate settings. `also` names keys that the caller handles, for the suggestions."""
    problems = []
    try:
        settings = Settings(**values)
    except ValidationError as error:
        for found in error.errors():
            key = str(found["loc"][0])
            if key == "trust_remote_code":
                text = "a study cannot turn on remote code. Pass --trust-remote-code yourself."
            elif found["type"] == "extra_forbidden":
                text = f"unknown setting '{key}'. {suggest(key, [*Settings.model_fields, *also])}"
            else:
                text = f"{key} is {values[key]!r}. {found['msg']}."
            problems.append(Problem(where, text))
    raise_fatal(problems)
    return settings
