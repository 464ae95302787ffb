"""What is not done twice: a finished study again, and a study again with one more analysis."""

from argparse import Namespace
from pathlib import Path
from statistics import median

import flags
from measure import PLAIN_WUGLAB, measure, publish_table, scratch

import wuglab

DEFAULTS = {
    "masked": "google-bert/bert-base-uncased",
    "causal": "distilbert/distilgpt2",
    "seeds": 3,
    "study": "lexical-categories",
}
ROUNDS = 3
RUN = (*PLAIN_WUGLAB, "run", "--device", "cpu")
Measured = tuple[dict[str, float], dict[str, str]]  # Seconds and ratios, by their labels.


def finished(given: Namespace) -> Measured:
    run = (*RUN, given.study, "--model", given.masked, "--seeds", given.seeds, "-o", "demo")
    cache = str(Path("demo-cache").resolve())
    cold, *later = (measure("The demo", *run, cache=cache).seconds for _ in range(1 + ROUNDS))
    seconds = {"The demo, cold": cold, "The finished demo again": median(later)}
    return seconds, {"Again, over cold": f"{median(later) / cold:.2f}"}


def one_more_analysis(given: Namespace) -> Measured:
    run = (*RUN, wuglab.new("starter"), "--model", given.causal)
    commands = {
        "The starter study on a causal model, cold": (*run, "-o", "cold"),
        "Then with `--layers`, into a new folder": (*run, "--layers", "-o", "more"),
    }
    cache = str(Path("starter-cache").resolve())
    seconds = {
        label: measure(label, *command, cache=cache).seconds for label, command in commands.items()
    }
    cold, more = seconds.values()
    return seconds, {"With one more analysis, over cold": f"{more / cold:.2f}"}


WORK = {"finished": finished, "analysis": one_more_analysis}


def main(given: Namespace) -> None:
    measure("Fetching", *PLAIN_WUGLAB, "download", "--model", given.causal, "--model", given.masked)
    rows, figures = [], {}
    for name in given.only:
        seconds, ratios = WORK[name](given)
        rows += [[label, f"{value:.1f}"] for label, value in seconds.items()]
        figures |= ratios
    publish_table("speed-again", ["", "Seconds"], rows, figures, write=given.write)


if __name__ == "__main__":
    options = flags.parse(__doc__, WORK, DEFAULTS)
    with scratch():
        main(options)
