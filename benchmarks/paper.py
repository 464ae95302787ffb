"""The whole command on the authors' stimuli, against one bare pass and the plain method.

python benchmarks/paper.py STIMULI_FOLDER
"""

import statistics
import sys
import time
from pathlib import Path

import transformers
from measure import HERE, WUGLAB, measure, ratio, scratch

from wuglab.study.design import Study
from wuglab.study.loading import load_study

sys.path.append(str(HERE.parent / "tests"))
from plain import Plain

ROUNDS = 3
TIMED_STEPS = 5


def plain_seconds(study: Study) -> tuple[float, float]:
    """For training alone, and with dev and test. Extrapolated from a few steps and one dev pass.

    Items are scored in sorted batches, which flatters the plain implementation.
    """
    name, contrast = study.settings.model, study.contrasts[-1]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForMaskedLM.from_pretrained(name)
    plain = Plain(model, tokenizer, contrast.words, 0)
    exposures = [i.sentence.replace("___", f"{{{i.category}}}") for i in contrast.split("train")]
    steps = plain.train(plain.exposure_loss(exposures, True), 0.01, TIMED_STEPS + 1)
    next(steps)
    start = time.perf_counter()
    list(steps)
    step = (time.perf_counter() - start) / TIMED_STEPS
    plain.model.requires_grad_(False)
    dev = [i.sentence.replace("___", tokenizer.mask_token) for i in contrast.split("dev")]
    dev.sort(key=len)
    start = time.perf_counter()
    for first in range(0, len(dev), 25):
        plain.model(**tokenizer(dev[first : first + 25], padding=True, return_tensors="pt"))
    scoring = time.perf_counter() - start
    print(f"plain: {step:.2f} s a training step, {scoring:.1f} s a pass over dev")
    seeds = 20 * len(study.contrasts)
    all_steps = seeds * len(study.settings.rates) * study.settings.steps
    return all_steps * step, all_steps * (step + scoring) + 3 * seeds * scoring


def main(stimuli: Path) -> None:
    study = load_study(stimuli, {})
    sentences = sorted({item.sentence for item in study.items})
    Path("sentences.txt").write_text("\n".join(sentences), "utf-8")
    one_pass = (sys.executable, HERE / "one_pass.py", study.settings.model, "sentences.txt")
    run = (*WUGLAB, "run", stimuli, "--device", "cpu", "-o")
    reseeded = ("--paper-only", "--set", "first_seed=20")
    rounds = [
        (
            measure(f"load, and one pass over {len(sentences):,} sentences", *one_pass),
            measure("cold, --paper-only", *run, f"a{n}", "--paper-only", cache=f"cache{n}"),
            measure("cold, every analysis", *run, f"b{n}"),
            measure(
                "rerun with other seeds, --paper-only", *run, f"c{n}", *reseeded, cache=f"cache{n}"
            ),
        )
        for n in range(ROUNDS)
    ]
    base, paper, whole, rerun = (
        statistics.median(cost.seconds for cost in costs) for costs in zip(*rounds, strict=True)
    )
    ratio("--paper-only / one pass (medians)", paper / base, "at most 1.6")
    ratio("every analysis / one pass", whole / base, "at most 2.2")
    ratio("rerun / one pass", rerun / base, "at most 0.5")
    ratio("peak GB", max(cost.gigabytes for costs in rounds for cost in costs[1:]), "under 2.5")
    training, everything = plain_seconds(study)
    ratio("plain, extrapolated / --paper-only", everything / paper, "at least 1,000")
    ratio("plain training alone / --paper-only", training / paper, "none")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with scratch():
        main(folder)
