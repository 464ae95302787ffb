"""Each analysis finds an effect that was planted, and none that was not.

Every item is one cue word and a blank. The model's layers are bypassed, and the state at the
blank is a vector planted for that cue.
"""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers as tf
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from wuglab.analyses import accounts
from wuglab.analyses.movement import _separation
from wuglab.inference.comparison import Means
from wuglab.inference.ratio import fieller
from wuglab.inference.units import Unit
from wuglab.inference.verdict import holm
from wuglab.models import verification
from wuglab.models.network import Network
from wuglab.plane.space import fit_space
from wuglab.report.contents import built_in_sections
from wuglab.report.terminal import headline
from wuglab.study.loading import load_study
from wuglab.training.selection import DevScore

DIM, CUES, KNOWN = 128, 81, 100
AS_LETTERS = str.maketrans("0123456789", "cdefghijkl")
SIGNS = {"a": -1, "b": 1}


@pytest.fixture
def world(run, tmp_path, monkeypatch):
    """Categories differ by `cue` in the blanks' states, and by `known` in their exemplars.

    The states differ along axis 0. The exemplars do so along `axis`, and spread most along
    axis 2, so the plane is those two.
    """

    def make(cue=1.0, known=1.0, axis=0, rare=None, misleading=(), **settings):
        rng, unit = np.random.default_rng(0), np.eye(DIM)
        vectors, rows, exemplars = {}, [], []
        for category, sign in SIGNS.items():
            for n, split in enumerate(["train"] + ["dev"] * 20 + ["test"] * (CUES - 21)):
                lean = -1 if (category, n) in misleading else 1
                word = f"cue{category}{n}"
                vectors[word] = rng.normal(0, 0.3, DIM) + 2 * cue * sign * lean * unit[0]
                rows.append((split, category, f"{word} ___"))
            for n in range(KNOWN):
                apart = known if rare is None or n < 25 else rare
                point = rng.normal(0, 0.02, DIM) + rng.normal(0, 0.1) * unit[2]
                word = f"known{category}{n}".translate(AS_LETTERS)  # Analogy takes only words.
                vectors[word] = point + 0.2 * apart * sign * unit[axis]
                exemplars.append((category, word))
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", *vectors]
        tokenizer = tf.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
        size = {"hidden_size": DIM, "num_hidden_layers": 1, "num_attention_heads": 1}
        model = tf.BertForMaskedLM(tf.BertConfig(vocab_size=len(words), **size))
        planted = torch.tensor(np.array([np.zeros(DIM)] * 6 + list(vectors.values()))).float()
        table = model.get_input_embeddings().weight.data
        table[:] = planted
        table[[n for n, word in enumerate(words) if word.startswith("cue")]] = 0
        table[:6] = 0.01
        monkeypatch.setattr(verification, "_check_scores", lambda *_: None)
        monkeypatch.setattr(
            Network, "states", lambda self, ids, mask, at, *_: planted[ids[at[0], 1]]
        )
        monkeypatch.setenv("WUGLAB_CACHE", str(tmp_path / "cache"))
        options = {"seeds": 60, "steps": 20, "robustness": False, "optimizer": "sgd", "rates": 0.05}
        options |= {"init": "gaussian"} | settings
        return run(
            tiny.write_table(tmp_path / "s.csv", rows),
            exemplars=tiny.write_table(tmp_path / "e.csv", exemplars, ("category", "word")),
            model=(model, tokenizer),
            **options,
        )

    return make


def answers(results):
    sections = built_in_sections(results).values()
    return {question: answer for section in sections for question, answer in section.findings}


def verdicts(results, *topics):
    """The first sentence of the answer to each question that has these words."""
    found = answers(results)
    return [next(a for q, a in found.items() if topic in q).partition(".")[0] for topic in topics]


PAPER = (
    "trained words generalise",
    "random points",
    "direction",
    "apart",
    "enough",
    "necessary",
)


def accuracy(results):
    return dict(zip(results.summary.condition, results.summary.accuracy, strict=True))


@pytest.mark.slow
def test_when_the_plane_carries_the_category(world):
    results = world(analogy_words=30)
    found = accuracy(results)
    assert min(found[c] for c in ("trained", "region", "centroid", "exemplar", "plane-only")) > 0.9
    assert found["swapped"] < 0.1
    for condition in ("untrained", "shuffled", "plane-removed"):
        assert found[condition] == pytest.approx(0.5, abs=0.13)
    assert found["random-plane"] < found["plane-only"] - 0.1
    assert verdicts(results, *PAPER, "by way of known words") == ["Yes"] * 7


def test_when_words_generalise_outside_the_plane(world):
    results = world(axis=1, analogy_words=500)  # That is every word, so analogy cannot help.
    found = accuracy(results)
    assert min(found["trained"], found["plane-removed"]) > 0.9
    for condition in ("region", "centroid", "exemplar", "plane-only"):
        assert found[condition] == pytest.approx(0.5, abs=0.13)
    assert results.movement.plane_share.mean() < 0.05
    assert [v[:2] for v in verdicts(results, *PAPER)] == ["Ye", "No", "No", "No", "No", "No"]
    assert verdicts(results, "by way of known words") == ["No"]


def test_when_there_is_nothing_to_learn(world):
    results = world(cue=0, robustness=True, seeds=20)
    assert {
        v[:2] for v in verdicts(results, *PAPER[:2], *PAPER[3:], "made of known", "remembered")
    } == {"No"}
    for table in ("exposures", "counts", "exemplars", "dimensions"):
        assert results.table(f"robustness_{table}").accuracy.between(0.35, 0.65).all()


def test_robustness_finds_the_bad_exposure_and_the_better_word_list(world):
    results = world(rare=-0.3, misleading=[("a", 7)], robustness=True, seeds=20, selection="last")
    sets = results.robustness_exposures
    assert sets["set"].nunique() == 100
    assert sets.groupby("sentence").accuracy.mean().idxmin() == "cuea7 ___"
    assert set(sets.sentence).isdisjoint(results.items.sentence)
    lists = results.robustness_exemplars.set_index(["order", "exemplars"]).accuracy
    assert lists["frequent", 25] > 0.9 > 0.7 > lists["random", 25]


def test_robustness_finds_that_more_exposures_and_dimensions_help(world):
    results = world(cue=0.25, known=0.25, robustness=True, seeds=20)
    counts = results.robustness_counts.set_index("exposures").accuracy
    assert list(counts.index) == [1, 2, 4, 8, 16]
    assert counts[16] > counts[1] + 0.05
    dimensions = results.robustness_dimensions.set_index("dimensions").accuracy
    assert list(dimensions.index) == [1, 2, 4, 8, 16, 32, 64, DIM]
    assert dimensions[1] < 0.6 < dimensions[2]


def test_a_dev_item_in_use_as_an_exposure_takes_no_part_in_selection(world, monkeypatch):
    masks, restrict = [], DevScore.restricted
    monkeypatch.setattr(
        DevScore, "restricted", lambda self, used: masks.append(used) or restrict(self, used)
    )
    sets = world(robustness=True, seeds=1).robustness_exposures
    dev = [item.sentence for item in load_study("s.csv", {}).items if item.split == "dev"]
    left_out = [[dev[n] for n in np.flatnonzero(used == 0)] for used in masks[0]]
    assert left_out == sets.groupby("set").sentence.agg(list).tolist()


@pytest.mark.parametrize(("count", "dims"), [(20, None), (300, None), (300, 2)])
def test_the_plane_is_scikit_learns(count, dims):
    points = np.random.default_rng(0).standard_normal((count, 64)) * np.linspace(3, 1, 64)
    ours = fit_space(points, np.arange(count) % 2, dims).coordinates(points)
    theirs = PCA(2, svd_solver="full").fit_transform(points)
    np.testing.assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-6)


def test_regions_have_their_exemplars_mean_and_covariance():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    space = fit_space(rng.standard_normal((60, 5)) * [3, 2, 1, 1, 1] + labels[:, None], labels)
    drawn = space.coordinates(space.draw([rng], 2, count=4000))[:, 0, 1]
    own = space.coordinates(space.points)[labels == 1]
    np.testing.assert_allclose(drawn.mean(0), own.mean(0), atol=0.15)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(own.T), rtol=0.07, atol=0.25)


def test_words_that_move_alike_get_no_test_of_their_separation():
    rng = np.random.default_rng(0)
    space = fit_space(rng.normal(size=(20, 8)), np.arange(20) % 2, 2)
    start = rng.normal(size=(5, 2, 8))
    alike = start + rng.normal(size=(5, 1, 8)) + rng.normal(0, 1e-7, start.shape)
    assert not list(_separation(space, space.coordinates, start, alike, 0.95))
    assert list(_separation(space, space.coordinates, start, alike + space.centroids, 0.95))


def test_movement_is_along_the_line_between_the_centroids(run, study):
    model, tokenizer = tiny.make("bert")
    results = run(study, model=(model, tokenizer))
    table = model.get_input_embeddings().weight.detach().numpy()
    nouns, verbs = (table[tokenizer.convert_tokens_to_ids(w)] for w in (tiny.NOUNS, tiny.VERBS))
    start, end = (results.vectors[f"noun-verb/{c}/verb"] for c in ("untrained", "trained"))
    for space, view in (("pca", PCA(2).fit(np.r_[nouns, verbs]).transform), ("full", np.array)):
        axis = view(verbs).mean(0) - view(nouns).mean(0)
        rows = results.movement.query(f"space == '{space}' and category == 'verb'")
        moved = (view(end) - view(start)) @ axis / np.linalg.norm(axis)
        np.testing.assert_allclose(rows.movement, moved, atol=1e-5)
        distance = np.linalg.norm(view(end) - view(verbs).mean(0), axis=1)
        np.testing.assert_allclose(rows.distance_end, distance, atol=1e-5)


def test_a_word_that_overshoots_heads_the_right_way_and_ends_farther(world):
    gentle, hard = (
        world(rates=rate, selection="last", seeds=10, init="mean", paper_only=True)
        for rate in (0.004, 0.5)
    )
    assert verdicts(gentle, "direction", "closer", "apart") == ["Yes", "Yes", "Yes"]
    assert verdicts(hard, "direction", "closer", "apart") == ["Yes", "No", "Yes"]
    assert "0 of 2 words end reliably nearer to their centroid, and 2 farther" in str(answers(hard))
    plane = hard.movement_summary.query("space == 'pca'")
    assert (plane.distance_end > 2 * plane.distance_start).all()


def test_a_word_that_intrudes_is_reported_everywhere(world, tmp_path):
    """The ordinary text has contexts like the exposures'. A high bias makes the start unlikely."""
    (tmp_path / "o.txt").write_text(
        "\n".join(f"cue{c}{n} the" for c in "ab" for n in range(30, 50))
    )
    options = {
        "ordinary_text": "o.txt",
        "output_bias": -6,
        "cue": 3,
        "seeds": 5,
        "init": "mean",
        "paper_only": True,
    }
    hard, guarded = (
        world(rates=0.5, selection="last", guard=guard, **options) for guard in (False, True)
    )
    assert verdicts(hard, "intact") + verdicts(guarded, "intact") == ["No", "Yes"]
    assert "damaged the model" in answers(hard)["Do the trained words generalise?"]
    assert "Warning" in headline(hard) and "Warning" not in headline(guarded)
    assert (
        guarded.intrusion.intrusion.max()
        < 0.001
        < 0.02
        < hard.intrusion.query("condition == 'trained'").intrusion.min()
    )


def test_items_that_need_no_learning_do_not_show_it(run, tiny_lab):
    """The bad sentences are far longer, so any vector gets every pair right."""
    rows = [
        ("test", f"the {noun} {{dax}} it.", f"the {noun} {{dax}} it it it it it.")
        for noun in tiny.NOUNS
    ]
    rows = pd.DataFrame([("train", "we {dax} now.", ""), *rows], columns=["split", "good", "bad"])
    results = run(rows, model=tiny_lab("gpt2")[0])
    assert accuracy(results)["trained"] == accuracy(results)["untrained"] == 1
    answer = answers(results)["Do the trained words generalise?"]
    assert answer.startswith("Not shown.") and "without learning" in answer
    assert "chance" not in headline(results)


def test_a_plane_that_gives_part_of_the_gain_is_not_enough(world):
    results = world(cue=0.12, seeds=20, init="mean", selection="last")
    shares, found = results.plane_shares.set_index("condition"), accuracy(results)
    for name, row in shares.dropna().iterrows():
        assert row.share == pytest.approx(
            (found[name] - found["untrained"]) / (found["trained"] - found["untrained"]), abs=1e-3
        )
    planted = results.plane_shares.assign(
        share=[0.3, 0.9, 0.1], ci_low=[0.2, 0.8, 0], ci_high=[0.4, 1, 0.2]
    )
    results._tables["plane_shares"] = planted
    assert verdicts(results, "enough", "necessary") == ["No", "No"]
    assert "recovers 30% [20%, 40%] of the gain" in str(answers(results))


def test_the_random_plane_has_the_real_planes_length(run, study, saved):
    vectors = run(study, model=saved("bert"), robustness=False).vectors
    start, real, random = (
        vectors[f"noun-verb/{c}/noun"] for c in ("untrained", "plane-only", "random-plane")
    )
    np.testing.assert_allclose(
        *(np.linalg.norm(v - start, axis=1) for v in (real, random)), rtol=1e-4
    )


@pytest.mark.slow
def test_nulls_get_enough_draws_to_be_read_as_nulls(world):
    few, many = (
        world(seeds=20, null_draws=n).summary.set_index("condition").loc["shuffled"]
        for n in (1, None)
    )
    assert (few.n_draws, many.n_draws) == (20, 400)
    assert abs(many.accuracy - 0.5) < 0.07
    assert many.ci_high - many.ci_low < (few.ci_high - few.ci_low) / 2


@pytest.mark.slow
def test_counts_agree_and_holms_families_span_the_contrasts(run, three, saved):
    results = run(three, model=saved("bert"), seeds=4, robustness=False)
    for table, family in (
        ("comparisons", ["condition", "baseline"]),
        ("movement_summary", ["side", "space"]),
    ):
        for _, own in results.table(table).groupby(family):
            assert own.contrast.nunique() == 3
            np.testing.assert_allclose(own.p_holm, holm(own.p.to_numpy()))
    means = results.categories.groupby(["contrast", "condition"]).accuracy.mean()
    for row in results.summary.itertuples():
        assert means[row.contrast, row.condition] == pytest.approx(row.accuracy, abs=1e-5)


def test_the_figure_and_table_show_the_count_of_the_verdict(world):
    """Word a is past the uncorrected band alone, and word b past the corrected one too."""
    results = world(seeds=5, paper_only=True)
    table = results.movement_summary
    plane = table.space == "pca"
    for factors, p, count in (
        ([1.05, 1.05], [0.04, 0.04], 0),
        ([1.05, 2], [0.04, 0.0001], 2),
        ([0.5, 2], [0.3, 0.0001], 1),
    ):
        table.loc[plane, "movement"], table.loc[plane, "p_holm"] = (
            table.null_high[plane] * factors,
            holm(np.array(p)),
        )
        section = built_in_sections(results)["movement"]
        plot, grid = (
            next(part for part in parts if part.name == "movement")
            for parts in (section.plots, section.tables)
        )
        plot.draw(ax := Figure().subplots(), plot.rows)
        above = table.movement[plane].to_numpy() > [
            bar.get_y() + bar.get_height() for bar in ax.patches
        ]
        assert f"{count} of 2 words go reliably" in section.findings[1].answer
        assert above.sum() == sum("*" in row[2] for row in grid.rows) == count


def test_the_neighbours_are_the_nearest_by_cosine(run, study, tiny_lab):
    lab, model, tokenizer = tiny_lab("bert")
    results = run(study, model=lab, robustness=False)
    table = model.get_input_embeddings().weight.detach()
    words = [word for word in tokenizer.get_vocab() if word.isalpha()]
    mean, vector = table[6:].mean(0), torch.tensor(results.vectors["noun-verb/trained/verb"][1])
    cosines = torch.cosine_similarity(
        table[tokenizer.convert_tokens_to_ids(words)] - mean, vector - mean
    )
    found = results.neighbours.query("seed == 1 and word == 'verb' and when == 'after'")
    np.testing.assert_allclose(found.cosine, cosines.topk(8).values, atol=1e-5)
    np.testing.assert_allclose(
        found.cosine, [cosines[words.index(w)] for w in found.neighbour], atol=1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "table"),
    [
        ({"n_exemplars": 5}, "exemplars"),
        ({"n_exemplars": 5, "exemplar_order": "random"}, "exemplars"),
        ({"region_dims": 5}, "items"),
        ({"movement_axis": "toward"}, "movement"),
        ({"exposure_counts": [1, 3]}, "robustness_counts"),
        ({"exposure_sets": 3}, "robustness_exposures"),
        ({"exposure_seeds": 1}, "robustness_exposures"),
        ({"confidence": 0.8}, "summary"),
        ({"dev_items": 1}, "trajectories"),
        ({"dev_every": 4}, "trajectories"),
    ],
    ids=str,
)
def test_each_analysis_setting_changes_its_table(run, study, tiny_lab, setting, table):
    base = {"model": tiny_lab("bert")[0], "exposure_sets": 5, "null_draws": 1}
    rest = dict(list(setting.items())[:-1])
    assert (
        not run(study, **base | rest).table(table).equals(run(study, **base | setting).table(table))
    )


def test_ties_and_lemmas(run, study, tiny_lab):
    same = {"model": tiny_lab("bert")[0], "init_noise": 0, "paper_only": True}
    assert [
        accuracy(run(study, ties=ties, **same))["untrained"] for ties in ("chance", "wrong")
    ] == [0.5, 0]
    rows = [
        (c, w, w if n < 4 else "x")
        for c, ws in (("noun", tiny.NOUNS), ("verb", tiny.VERBS))
        for n, w in enumerate(ws)
    ]
    tiny.write_table(study / "exemplars.csv", rows, ("category", "word", "lemma"))
    assert set(run(study, exemplar_forms="lemmas", **same).exemplars.word) == {
        *tiny.NOUNS[:4],
        *tiny.VERBS[:4],
    }


def over_items(part, whole):
    count = len(part)
    mean = Means([Unit("items", np.arange(count))], np.ones(count), np.zeros(count, int))
    return fieller(part.mean() / whole.mean(), lambda r: mean.estimate(part - r * whole, 0.95))


@pytest.mark.parametrize("true", [*accounts.ACCOUNTS, None])
def test_the_true_account_is_found(true):
    """The accounts are correlated, and each category has a level of its own that none may claim."""
    rng, strata = np.random.default_rng(0), np.arange(200) % 2
    common = rng.standard_normal(200) + 5 * strata
    margins = {name: common + rng.standard_normal(200) for name in accounts.ACCOUNTS}
    target = margins.get(true, 9 * strata) + 0.5 * rng.standard_normal(200)
    table = pd.DataFrame(accounts.shares_of_variance(target, margins, strata, over_items)).assign(
        contrast="x"
    )
    shares, answer = table.set_index(["measure", "account"]), accounts.finding(table).answer
    for name in accounts.ACCOUNTS:
        assert (shares.ci_low["unique", name] > 0.2) == (name == true)
    if true:
        assert shares.share["alone", true] == pytest.approx(2 / 2.25, abs=0.05)
        assert answer.startswith(accounts.ACCOUNTS[true].capitalize())
    else:
        assert shares.share.max() < 0.02 and answer.startswith("None clearly leads")


def test_the_accounts_cross_validation_is_leave_one_out():
    rng, strata = np.random.default_rng(0), np.arange(20) % 2
    x, y = rng.standard_normal((2, 20))

    def error(design):
        fits = (
            np.linalg.lstsq(np.delete(design, n, 0), np.delete(y, n), rcond=None)[0]
            for n in range(20)
        )
        return sum((y[n] - design[n] @ fit) ** 2 for n, fit in enumerate(fits))

    share = next(accounts.shares_of_variance(y, {"memory": x}, strata, over_items))["share"]
    assert share == pytest.approx(1 - error(np.c_[np.eye(2)[strata], x]) / error(np.eye(2)[strata]))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_layers_find_a_word_that_is_its_category(run, study, family):
    """Each category's words are planted close together, and the novel words start among them."""
    model, tokenizer = tiny.make(family)
    table = model.get_input_embeddings().weight.data
    for words in (tiny.NOUNS, tiny.VERBS):
        ids = [tokenizer.encode(f"a {word}", add_special_tokens=False)[-1] for word in words]
        table[ids] = 0.1 * table[ids] + 3 * table[ids[0]]
    options = {"model": (model, tokenizer), "layers": True, "paper_only": True, "steps": 1}
    for noun, verb, nearer in (("cat", "likes", 1), ("likes", "cat", 0)):
        results = run(study, init_words={"noun": noun, "verb": verb}, **options)
        assert set(results.layers.layer) == {0, 1, 2}
        assert (results.layers.nearer == nearer).all()
        assert verdicts(results, "Inside the model") == ["Not shown"]  # Training added nothing.
