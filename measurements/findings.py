"""The tables of docs/findings.md."""

from collections.abc import Iterator, Mapping

from layout import mean_accuracy, table
from runs import BERT, GPT2, MASKED, PYTHIA, SMOL, Runs

import wuglab
from wuglab.analyses.accounts import ACCOUNTS
from wuglab.contract.numbers import number, whole_percent

CONDITIONS = ("trained", "analogy", "region")
TWO = ["adj-verb", "noun-verb"]  # For the causal runs that would take longest.
HEADER = ["Contrasts", *(f"`{name}`" for name in CONDITIONS)]


def _causal(runs: Runs, model: str, *step: str, **options: object) -> wuglab.Results:
    few = {"seeds": 2, "robustness": False}
    name, revision = "-".join(["authors", model, *step]), step[0] if step else None
    return runs.run(name, runs.authors, model=model, revision=revision, **few | options)


def checkpoints(runs: Runs) -> Iterator[tuple[str, str]]:
    steps = {s: _causal(runs, PYTHIA, s, contrasts=TWO) for s in ("step0", "step1000", "step16000")}
    steps["step143000"] = _causal(runs, PYTHIA)
    yield "checkpoints", table(["Checkpoint", *HEADER], (_row(own, TWO) for own in steps.items()))


def tables(runs: Runs) -> Iterator[tuple[str, str]]:
    masked = {model: runs.on_authors(model) for model in MASKED}
    others = {model: _causal(runs, model) for model in (GPT2, PYTHIA)}
    others[SMOL] = _causal(runs, SMOL, contrasts=TWO)
    yield "models", table(["Model", *HEADER], map(_row, (masked | others).items()))
    languages = {"English": "en", "German": "de", "Spanish": "es"}
    treebanks = {name: runs.treebank(code) for name, code in languages.items()}
    yield "treebanks", table(["Treebank", *HEADER], map(_row, treebanks.items()))

    curve = masked[BERT].abstraction.pivot_table("accuracy", "form", "words")
    rows = [[form.capitalize(), *map(number, own)] for form, own in curve.iloc[::-1].iterrows()]
    yield "abstraction", table(["Number of words", *map(str, curve.columns)], rows)

    yield "accounts", accounts_table(masked)

    layers = masked[BERT].layers.pivot_table("nearer", "condition", "layer").iloc[::-1, ::2]
    rows = [[f"`{name}`", *map(number, own)] for name, own in layers.iterrows()]
    yield "layers", table(["Layer", *map(str, layers.columns)], rows)


def _row(named: tuple[str, wuglab.Results], contrasts: list[str] | None = None) -> list[object]:
    name, results = named
    kept = contrasts or list(results.summary["contrast"].unique())
    return [name, len(kept), *(mean_accuracy(results, own, kept) for own in CONDITIONS)]


def accounts_table(by_model: Mapping[str, wuglab.Results]) -> str:
    header = ["Model", *(f"{said.removeprefix('the ').capitalize()}" for said in ACCOUNTS.values())]
    header += ["Gain kept by the plane alone", "Gain kept without it"]
    return table(header, ([model, *_accounts(own)] for model, own in by_model.items()))


def _accounts(results: wuglab.Results) -> list[str]:
    shares = results.accounts.groupby(["account", "measure"])["share"].mean().map(whole_percent)
    kept = results.plane_shares.groupby("condition")["share"].mean().map(whole_percent)
    accounts = [f"{shares[name, 'alone']} ({shares[name, 'unique']})" for name in ACCOUNTS]
    return [*accounts, kept["plane-only"], kept["plane-removed"]]
