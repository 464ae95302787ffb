"""One contrast on GPT-2, with packed weights and with the stock layers.

python benchmarks/full_path.py STIMULI_FOLDER
"""

import sys
from pathlib import Path

from measure import WUGLAB, measure, publish, scratch

MODEL, CONTRAST = "openai-community/gpt2", "noun-verb"


def main(stimuli: Path) -> None:
    run = ("run", stimuli, "--model", MODEL, "--contrast", CONTRAST)
    commands = {
        "Packed weights": (*run, "-o", "packed"),
        "Stock layers": ("--stock", *run, "-o", "stock"),
        "Packed, with `analogy: false`": (*run, "--set", "analogy=false"),
    }
    costs = {
        name: measure(name, *WUGLAB, *own, "--device", "cpu") for name, own in commands.items()
    }
    packed, stock, without = costs.values()
    costs["Stock layers"] = stock._replace(operations=packed.operations)
    figures = {
        "Stock layers, over packed": f"{stock.seconds / packed.seconds:.2f}",
        "With `analogy`, over without": f"{packed.seconds / without.seconds:.2f}",
    }
    publish("speed-causal", costs, figures)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with scratch():
        main(folder)
