"""The default way of training, and the choice among its results."""

from pathlib import Path

import compare
import numpy as np
import plain_methods
import pytest
import tiny
import torch

from wuglab.training.descent import Step
from wuglab.training.selection import choose

ROWS = compare.frame(tiny.rows(dev=0))
ORDINARY = ["we saw the dog in the sun.", "this child is very happy now.", "two cow can feed it."]


@pytest.fixture
def ordinary():
    Path("ordinary.txt").write_text("\n".join(ORDINARY))
    return {"ordinary_text": "ordinary.txt", "seeds": 1}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "bert-untied", "gpt2", "gpt_neox"])
@pytest.mark.parametrize(
    ("probability", "limit"), [(0.05, 1.0), (0.99, 0.01)], ids=["sure", "intruding"]
)
def test_the_guard_is_the_plain_one(tiny_lab, ordinary, family, probability, limit):
    lab, model, tokenizer = tiny_lab(family)
    options = {"stop_probability": probability, "intrusion_limit": limit, **ordinary}
    options |= {"rates": [0.1], "rate_unit": "spread", "guard": True}
    start, words = (lab.learn(ROWS, condition=c, **options) for c in ("untrained", "trained"))
    plain = compare.plain_for(start, model, tokenizer)
    rates = 0.1 * np.sqrt((lab.model.vocabulary.spread**2).mean(-1))
    lesson = (compare.exposures(ROWS), plain.masked, ORDINARY)
    assert 2 < plain_methods.train_guarded(plain, *lesson, rates, probability, limit) < 70
    np.testing.assert_allclose(words.value.stacked()[0], plain.vectors, atol=2e-3)
    mean_state, shares = plain_methods.in_ordinary_text(plain, ORDINARY)
    assert words.intrusion(ORDINARY).intrusion[0] == pytest.approx(shares.sum().item(), rel=0.02)
    moved = torch.tensor(words.value.sides[-1][0] - lab.model.vocabulary.mean[-1]).float()
    assert torch.cosine_similarity(moved, mean_state[None]).abs().max() < 1e-4


def test_spelled_out_rates_run_as_given(run, study, saved):
    results = run(study, model=saved("bert"), rates=[0.001, 0.3], steps=9, paper_only=True)
    settings, steps = results.manifest["settings"], results.trajectories
    assert (settings["guard"], settings["rate_unit"]) == (False, "absolute")
    assert (steps.groupby(["seed", "rate"]).step.max() == 9).all()


def test_gradient_descent_adds_a_weighted_sum_of_the_exposures_states(tiny_lab):
    """Adam rescales each coordinate, and so leaves that span: the control."""
    lab, model, tokenizer = tiny_lab("bert")
    residuals = {}
    for optimizer in ("sgd", "adam"):
        options = {"optimizer": optimizer, "rates": [0.02], "steps": 20, "seeds": 1}
        start, end = (lab.learn(ROWS, condition=c, **options) for c in ("untrained", "trained"))
        plain, states = compare.plain_for(start, model, tokenizer), []
        for ids, _ in map(plain.encode, compare.exposures(ROWS)):
            place = ids.index(max(ids))
            ids[place] = tokenizer.mask_token_id
            states.append(plain_methods.read(plain, ids)[0][place].numpy())
        moved = (end.value.inputs - start.value.inputs)[0].T
        weights = np.linalg.lstsq(np.array(states).T, moved, rcond=None)[0]
        residuals[optimizer] = np.linalg.norm(
            np.array(states).T @ weights - moved
        ) / np.linalg.norm(moved)
    assert residuals["sgd"] < 1e-4 < 0.1 < residuals["adam"]


def steps_of(lasts):
    """Runs whose vector is their step and number, and which end at the given steps."""
    lasts = torch.tensor(lasts)
    for number in range(lasts.max() + 1):
        runs = torch.where(lasts >= number)[0]
        vectors = torch.stack([torch.full_like(runs, number), runs], 1)
        yield Step(number, runs, vectors, vectors[:, 0], lasts[runs] == number)


def test_selection_is_the_best_on_dev_and_the_latest_on_a_tie():
    """The dev scores are planted, so that rounding cannot decide the choice."""
    planted = np.full((5, 8), 0.5)  # [steps, four starts at two rates]
    planted[0] = 1.0  # The start is never a candidate.
    planted[2, 0] = 0.9
    planted[[1, 3], [3, 2]] = 0.8
    lasts = [4, 4, 4, 4, 4, 4, 4, 2]
    chosen = choose(steps_of(lasts), 2, lambda v, runs: planted[v[:, 0].numpy(), runs.numpy()], 1)
    assert (list(chosen.step), list(chosen.rate)) == ([2, 3, 4, 4], [0, 0, 1, 0])
    assert chosen.vectors.tolist() == [[2, 0], [3, 2], [4, 5], [4, 6]]


def test_without_dev_items_the_last_step_at_the_highest_rate():
    chosen = choose(steps_of([4, 2]), 2, None, 1)
    assert (list(chosen.step), list(chosen.rate)) == ([2], [1])


def test_the_dev_accuracy_that_selects_is_the_plain_one(run, study, tiny_lab):
    lab, model, tokenizer = tiny_lab("bert")
    results = run(study, model=lab, rates=[0.01], steps=4, paper_only=True)
    plain, dev = compare.plain_for_run(results, model, tokenizer, "untrained"), tiny.rows()
    ours = results.trajectories.query("seed == 0").groupby("step").dev_accuracy.first()
    for step in plain.train(plain.exposure_loss(compare.exposures(ROWS), True), 0.01, 4):
        margins = np.array([plain.margin(s, c, True) for split, c, s in dev if split == "dev"])
        assert (margins > 1e-3).mean() <= ours[step] <= (margins > -1e-3).mean()


@pytest.mark.slow
def test_test_items_do_not_influence_training(run, saved, tmp_path):
    tables = [tiny.write_table(tmp_path / f"{n}.csv", tiny.rows(test=n)) for n in (2, 9)]
    first, second = (run(table, model=saved("bert"), robustness=False) for table in tables)
    for condition in ("trained", "analogy", "memory"):
        np.testing.assert_allclose(
            *(compare.stack(r, condition) for r in (first, second)), atol=1e-4
        )


def test_a_prompt_gets_words_that_the_model_can_tell_apart(run, study, saved):
    def apart(results, condition):
        noun, verb = (results.vectors[f"noun-verb/{condition}/{w}"] for w in ("noun", "verb"))
        return np.linalg.norm(noun - verb)

    options = {"model": saved("bert"), "in_context": True, "paper_only": True}
    default, wide = run(study, **options), run(study, init="gaussian", **options)
    assert apart(default, "in-context") == apart(default, "no-prompt")
    assert apart(default, "in-context") == pytest.approx(10 * apart(default, "untrained"), rel=1e-3)
    assert "no-prompt" in set(default.comparisons.query("condition == 'in-context'").baseline)
    assert apart(wide, "in-context") == apart(wide, "untrained")
    assert "no-prompt" not in set(wide.summary.condition)
