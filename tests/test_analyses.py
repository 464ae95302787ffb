"""Each analysis finds an effect that was planted, and none that was not.

Every item is one cue word and a blank. The model's layers are bypassed, and the state at the
blank is a vector planted for that cue.
"""

import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from sklearn.decomposition import PCA

from wuglab.analysis import other_exposures
from wuglab.analysis.space import fit_space
from wuglab.models.network import Network
from wuglab.report.findings import findings
from wuglab.study.loading import load_study

DIM, CUES, KNOWN = 128, 81, 100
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
                vectors[f"known{category}{n}"] = point + 0.2 * apart * sign * unit[axis]
                exemplars.append((category, f"known{category}{n}"))
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", *vectors]
        tokenizer = tf.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
        size = {"hidden_size": DIM, "num_hidden_layers": 1, "num_attention_heads": 1}
        model = tf.BertForMaskedLM(tf.BertConfig(vocab_size=len(words), **size))
        planted = torch.tensor(np.array([np.zeros(DIM)] * 6 + list(vectors.values()))).float()
        table = model.get_input_embeddings().weight.data
        table[:] = planted
        table[[n for n, word in enumerate(words) if word.startswith("cue")]] = 0
        table[:6] = 0.01
        monkeypatch.setattr(Network, "verify", lambda self: None)
        monkeypatch.setattr(Network, "states", lambda self, ids, *_: planted[ids[:, 1]])
        monkeypatch.setenv("WUGLAB_CACHE", str(tmp_path / "cache"))
        options = {"seeds": 60, "steps": 20, "robustness": False, "optimizer": "sgd"} | settings
        return run(
            tiny.write_table(tmp_path / "s.csv", rows),
            exemplars=tiny.write_table(tmp_path / "e.csv", exemplars, ("category", "word")),
            model=(model, tokenizer),
            rates=0.05,
            **options,
        )

    return make


def verdicts(results):
    """For trained words, regions, movement, the plane being enough, and its being necessary."""
    return [answer.partition(".")[0] for _, answer in findings(results)[:5]]


def accuracy(results):
    return dict(zip(results.summary.condition, results.summary.accuracy, strict=True))


def test_when_the_plane_carries_the_category(world):
    results = world()
    found = accuracy(results)
    assert min(found[c] for c in ("trained", "region", "centroid", "exemplar", "plane-only")) > 0.9
    assert found["swapped"] < 0.1
    for condition in ("untrained", "shuffled", "plane-removed"):
        assert found[condition] == pytest.approx(0.5, abs=0.13)
    assert found["random-plane"] < found["plane-only"] - 0.2
    assert verdicts(results) == ["Yes"] * 5


def test_when_words_generalise_outside_the_plane(world):
    results = world(axis=1)
    found = accuracy(results)
    assert min(found["trained"], found["plane-removed"]) > 0.9
    for condition in ("region", "centroid", "exemplar", "plane-only"):
        assert found[condition] == pytest.approx(0.5, abs=0.13)
    assert results.movement.plane_share.mean() < 0.05
    assert verdicts(results) == ["Yes", "No", "No", "No", "No"]


def test_when_there_is_nothing_to_learn(world):
    results = world(cue=0, robustness=True, seeds=20)
    assert verdicts(results) == ["No"] * 5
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
    masks, weigh = [], other_exposures.category_weights
    monkeypatch.setattr(
        other_exposures, "category_weights", lambda s, used: masks.append(used) or weigh(s, used)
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
    drawn = space.coordinates(space.flatten(space.draw(["x"], range(4000)), 2))[:, 1]
    own = space.coordinates(space.points)[labels == 1]
    np.testing.assert_allclose(drawn.mean(0), own.mean(0), atol=0.15)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(own.T), rtol=0.07, atol=0.25)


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
