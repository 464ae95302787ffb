"""Many learners in one run, beside the plain loop that takes one at a time."""

from functools import partial

import hardware
import inputs
import tiny
import torch
from comparisons import require_ran_on
from differences import Mismatch
from plain import Plain
from sizes import Size

import wuglab


def time_learners(size: Size, device: torch.device) -> str:
    hardware.release(device)
    study, tokenizer = inputs.learner_study(size.learners), inputs.causal_tokenizer()
    model = inputs.random_model("opt", size.learner_model, torch.float32, device)
    steps, dev_every = size.learner_steps, size.learner_steps // 2
    settings = {"learners": "each", "seeds": 1, "rates": inputs.RATE}
    settings |= {"steps": steps, "dev_every": dev_every, "device": str(device)}

    inputs.empty_cache()
    run = partial(wuglab.run, study, model=tiny.save(model, tokenizer), quiet=True, **settings)
    results, together = hardware.timed(run, device)
    memory = hardware.peak_memory(device)
    require_ran_on(results, device, "full")
    if (tested := results.items.dropna(subset="margin").learner.nunique()) != size.learners:
        raise Mismatch(f"{tested:,} of {size.learners:,} learners have scores")

    plain = Plain(model, tokenizer, [inputs.WORD], 0)
    first, *some = study.sentence[: size.plain_learners + 1]
    _in_plain_loop(plain, [first], steps, dev_every)  # The first also pays for starting up.
    _, seconds = hardware.timed(lambda: _in_plain_loop(plain, some, steps, dev_every), device)
    apart = seconds / len(some) * size.learners
    shape, counts = size.learner_model, study.split.value_counts()
    return (
        f"an OPT of {shape['num_hidden_layers']} layers, {shape['hidden_size']} wide. Each takes "
        f"{steps} steps, with {counts['dev']} dev and {counts['test']} test pairs.\n"
        f"wuglab, the whole run with its report: {together:.1f} s, {memory}\n"
        f"The plain loop, extrapolated from {len(some)} learners: {apart:.1f} s\n"
        f"The plain loop, over wuglab: {apart / together:.1f}"
    )


def _in_plain_loop(plain: Plain, exposures: list[str], steps: int, dev_every: int) -> None:
    pairs = inputs.pairs()
    dev, test = (
        pairs.loc[pairs.split == split, ["sentence", "bad"]].to_numpy().ravel().tolist()
        for split in ("dev", "test")
    )
    start = plain.vectors
    for exposure in exposures:
        plain.vectors = start
        for step in plain.train(plain.exposure_loss([exposure], False), inputs.RATE, steps):
            with torch.no_grad():
                for sentence in dev * (step % dev_every == 0) + test * (step == steps):
                    plain.token_scores(sentence).sum().item()
