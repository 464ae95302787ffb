"""The whole command on the authors' stimuli, against one pass of the stock model.

python benchmarks/paper.py STIMULI_FOLDER
"""

import shutil
import sys
from pathlib import Path

from measure import HERE, WUGLAB, measure, publish, scratch

from wuglab.study.loading import load_study

ROUNDS = 3


def main(stimuli: Path) -> None:
    study = load_study(stimuli, {})
    sentences = sorted({item.sentence for item in study.items})
    Path("sentences.txt").write_text("\n".join(sentences), "utf-8")
    run = (*WUGLAB, "run", stimuli, "--device", "cpu")
    commands = {
        "The yardstick": (
            sys.executable,
            HERE / "one_pass.py",
            study.settings.model,
            "sentences.txt",
        ),
        "`--paper-only`": (*run, "--paper-only"),
        "Every default analysis": run,
        "The same, with `analogy: false`": (*run, "--set", "analogy=false"),
    }
    rounds = []
    for _ in range(ROUNDS):
        rounds.append({label: measure(label, *command) for label, command in commands.items()})
        shutil.rmtree("results")
    costs = {label: sorted(own[label] for own in rounds)[ROUNDS // 2] for label in commands}
    base, paper, whole, without = (cost.seconds for cost in costs.values())
    figures = {
        "`--paper-only`, over the yardstick": f"{paper / base:.2f}",
        "Every analysis, over the yardstick": f"{whole / base:.2f}",
        "With `analogy`, `memory` and their analyses, over without": f"{whole / without:.2f}",
    }
    publish("speed-paper", costs, figures)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with scratch():
        main(folder)
