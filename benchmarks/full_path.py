"""The full path on GPT-2, against the plain implementation doing the same runs one at a time.

python benchmarks/full_path.py STIMULI_FOLDER
"""

import sys
import time
from pathlib import Path

import transformers
from measure import HERE, WUGLAB, measure, ratio, scratch

import wuglab
from wuglab.study.markup import detokenize

sys.path.append(str(HERE.parent / "tests"))
import compare

MODEL, SEEDS, CONTRAST = "openai-community/gpt2", 5, "noun-verb"


def plain_seconds(results: wuglab.Results) -> float:
    """One seed's training at its chosen rate, and its test, timed and multiplied out."""
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    settings = results.manifest["settings"]
    chosen = results.trajectories.query("selected == 1 and seed == 0").iloc[0]
    plain = compare.plain_for(results, model, tokenizer)
    exposures = [detokenize(sentence) for sentence in compare.exposures(results)]
    start = time.perf_counter()
    list(plain.train(plain.exposure_loss(exposures, False), chosen.rate, chosen.step))
    step = (time.perf_counter() - start) / chosen.step
    rows = compare.items(results)
    start = time.perf_counter()
    margins = [plain.margin(detokenize(r.sentence), r.category, False) for r in rows.itertuples()]
    item = (time.perf_counter() - start) / len(rows)
    print(f"plain: {step:.2f} s a step, {item:.3f} s an item")
    print(f"largest difference in a margin: {(rows.margin - margins).abs().max():.1e}")
    dev = results.manifest["contrasts"][0]["n_dev"] * settings["steps"] / settings["dev_every"]
    learning = len(settings["rates"]) * (settings["steps"] * step + dev * item)
    return SEEDS * (learning + len(results.summary) * len(rows) * item)


def main(stimuli: Path) -> None:
    run = (*WUGLAB, "run", stimuli, "--model", MODEL, "--contrast", CONTRAST, "--device", "cpu")
    measure("the defaults, 3 seeds", *run)
    ours = measure(f"{SEEDS} seeds", *run, "--seeds", SEEDS, "-o", "five")
    short = (*WUGLAB, "run", "number-agreement", "--steps", 2, "--set", "selection=last")
    few, many = (
        measure(f"{n} seeds, batch size 32", *short, "--batch-size", 32, "--seeds", n)
        for n in (32, 96)
    )
    ratio("memory, 96 seeds / 32 seeds", many.gigabytes / few.gigabytes, "about 1")
    plain = plain_seconds(wuglab.load("five"))
    ratio(
        f"plain ({plain:.0f} s, extrapolated) / whole command", plain / ours.seconds, "at least 5"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with scratch():
        main(folder)
