"""The tables of docs/replication.md."""

import shutil
from collections.abc import Iterator

from layout import ROOT, accuracies, mean_accuracy, reliable, table, with_interval
from runs import BERT, MASKED, Runs

import wuglab
from wuglab.contract.numbers import number, percent, whole_percent
from wuglab.contract.paper import TABLE_1


def tables(runs: Runs) -> Iterator[tuple[str, str]]:
    base, large = runs.on_authors(BERT), runs.on_authors(MASKED[1])
    contrasts = sorted(TABLE_1)
    rows = [["The paper", *("{:.2f} ±{:.2f}".format(*TABLE_1[name]) for name in contrasts)]]
    for name, results in {"Base": base, "Large": large}.items():
        own = results.summary.query("condition == 'region'").sort_values("contrast").itertuples()
        rows.append([name, *(f"{r.accuracy:.2f} ±{r.seed_ci_high - r.accuracy:.2f}" for r in own)])
    shutil.copyfile(base.path / "figures/plane.png", ROOT / "docs/plane.png")
    yield "table-1", table(["Regions", *contrasts], rows)
    conditions = ("untrained", "trained", "swapped", "region", "shuffled", "exemplar", "centroid")
    yield "authors", accuracies(base, conditions)

    protocols = {"The defaults": base, "The defaults, on large": large}
    for noise, rate in ((n, r) for n in (0.1, 1) for r in (0.001, 0.01)):
        fixed = {"init_noise": noise, "rates": [rate], "selection": "last", "paper_only": True}
        results = runs.run(f"start-{noise}-{rate}", runs.authors, **fixed)
        protocols[f"Noise {noise}, rate {rate}, 70 steps"] = results
    header = ["", "`trained`", "Intrusion", "Right direction", "Nearer, in the plane"]
    header += ["Nearer, in the full space", "Contrasts that move apart"]
    yield "figure-2", table(header, ([name, *_movement(own)] for name, own in protocols.items()))

    shares, rows = base.plane_shares.sort_values("contrast"), []
    for name, own in shares.groupby("condition", sort=False):
        rows.append([f"`{name}`", *(with_interval(r, "share") for r in own.itertuples())])
    yield "plane-shares", table(["Share of the gain", *contrasts], sorted(rows))

    lists, rows = base.robustness_exemplars.sort_values(["contrast", "exemplars"]), []
    for (order, forms), own in lists.groupby(["order", "forms"]):
        longest = own.groupby("contrast")["accuracy"].last()
        rows.append([f"`region`, from {order} {forms}", *map(number, longest)])
    spans = base.robustness_exposures.groupby("contrast")["accuracy"].agg(["min", "max"])
    rows.append(["`trained`, worst other exposures", *map(number, spans["min"])])
    rows.append(["`trained`, best other exposures", *map(number, spans["max"])])
    for count, own in base.robustness_counts.sort_values("contrast").groupby("exposures"):
        rows += [[f"`trained`, {count} exposures", *map(number, own["accuracy"])]] * (count > 2)
    yield "robustness", table(["", *contrasts], rows)

    spelled_out = {"loss": "authors", "rates": [0.001], "init": "gaussian", "paper_only": True}
    theirs = runs.run(
        "authors-protocol", runs.authors, contrast="noun-verb", seeds=8, **spelled_out
    )
    yield "authors-protocol", accuracies(theirs, ["untrained", "trained"])


def _movement(results: wuglab.Results) -> list[str]:
    plane, full = (results.movement_summary.query(f"space == '{s}'") for s in ("pca", "full"))
    nearer = [
        reliable(own["p_distance_holm"], own["distance_start"] - own["distance_end"])
        for own in (plane, full)
    ]
    apart = results.separation.query("space == 'pca'")
    most = results.intrusion.query("condition == 'trained'")["intrusion"].max()
    return [
        mean_accuracy(results, "trained"),
        percent(most) if most < 0.1 else whole_percent(most),
        *(f"{n} of {len(plane)}" for n in (reliable(plane["p_holm"], plane["movement"]), *nearer)),
        f"{reliable(apart['p_holm'], apart['change'])} of {len(apart)}",
    ]
