"""The defaults that depend on the model and the study."""

import math
from collections.abc import Iterable
from typing import Any

from wuglab.scoring.rules import Rules
from wuglab.study.design import Item, Study
from wuglab.study.settings import Resolved

SEEDS = {"slot": 20, "full": 8}
# Exposures matter far more than seeds. So where there are others to try, the full path has few.
_SEEDS_WITH_POOL = 3
_EXPOSURE_SETS = {"slot": 100, "full": 8}
_EXPOSURE_SEEDS = {"slot": 3, "full": 1}
EXPOSURE_COUNTS = (1, 2, 4, 8, 16)
_LEARNER_SEEDS = {"slot": 3, "full": 1}  # Learners are themselves a sample.
_NOISE = {"mean": 0.1, "gaussian": 1.0, "words": 0.0, "file": 0.0, "analogy": 0.0}
_PROBE_NOISE = 0.01  # Similarity reads the whole vector, so noise would hide what was learned.
_RATES = (0.03, 0.1)  # In units of the vocabulary's spread.
_AUTHORS_RATES = (0.001, 0.01)
_NULL_DRAWS = 20


def resolve(study: Study, causal: bool, label: str, analysed: bool = True) -> tuple[Resolved, str]:
    """The settings, and the path of the main conditions: `slot` or `full`.

    They follow from the whole study, so that choosing contrasts cannot change them.
    """
    given = study.settings
    values = given.model_dump()

    def default(**choices: Any) -> None:
        values.update({key: value for key, value in choices.items() if values[key] is None})

    def hidden(items: Iterable[Item]) -> bool:
        return all(map(Rules(**{k: values[k] for k in Rules.__annotations__}).hides_words, items))

    default(label=label, score="sentence" if causal else "slot", detokenize=causal)
    default(loss="sentence" if causal and values["score"] == "sentence" else "slot")
    default(init="file" if given.init_file else "words" if given.init_words else "mean")
    only_probes = given.probe and values["init"] == "mean"
    default(init_noise=_PROBE_NOISE if only_probes else _NOISE[values["init"]])

    # Rates that are spelled out belong to a protocol, which runs as it is given.
    spelled_out = given.rates is not None or given.loss == "authors"
    default(guard=not spelled_out)
    default(rate_unit="absolute" if spelled_out or given.optimizer == "sgd" else "spread")
    dev = [item for item in study.items if item.split == "dev"]
    selects = bool(dev) and given.selection == "dev"
    cheap = hidden(item for item in study.items if item.split != "spare")
    # Where the words stay hidden, every rate takes them the same way, to the same stop.
    relative = _RATES if selects and not cheap and not given.learners else _RATES[:1]
    default(rates=relative if values["rate_unit"] == "spread" else _AUTHORS_RATES)

    if not hidden(dev):
        default(dev_every=math.ceil(given.steps / 2), dev_items=20)
    default(dev_every=1)

    slot, single = cheap and given.path == "auto" and study.has_exposures, not given.learners
    extras = study.has_exposures and not given.paper_only
    default(trajectories=single, controls=extras and single and cheap)
    default(analogy=values["init"] == "analogy" or (extras and (single or not causal)))
    default(robustness=True, null_draws=_NULL_DRAWS if slot and single else 1)
    values["robustness"] &= extras and single
    values["controls"] &= extras

    seeds = (_LEARNER_SEEDS if given.learners else SEEDS)["slot" if cheap else "full"]
    has_pool = any(item.split in ("dev", "spare") for item in study.items)
    if analysed and values["robustness"] and has_pool and not cheap and given.init != "analogy":
        seeds = _SEEDS_WITH_POOL
    path = "slot" if slot else "full"
    default(seeds=seeds if study.has_exposures else 1, exposure_sets=_EXPOSURE_SETS[path])
    default(exposure_seeds=_EXPOSURE_SEEDS[path], exposure_counts=EXPOSURE_COUNTS if slot else ())
    drawn_alike = values["init"] in ("mean", "gaussian") and values["init_noise"] > 0
    return Resolved(**values, counterbalanced=drawn_alike and given.null_draws != 1), path
