"""Every design's page, held against its run: what it says first, and all that it mentions."""

import html
import re
from pathlib import Path

import designs
import pandas as pd
import pytest
import tiny

import wuglab
from wuglab.analyses.via_exemplars import ViaExemplars
from wuglab.contract import gains
from wuglab.contract.numbers import number, whole_percent, widest_range
from wuglab.report.findings import top_findings
from wuglab.report.summary import summary_of
from wuglab.report.terms import Glossary

pytestmark = pytest.mark.slow

QUESTION = "Is <b>this</b> the question?"


def text_of(markup):
    markup = re.sub(r"(?s)<(script|style)\b.*?</\1>", "", markup)
    markup = re.sub(
        r"(?s)<details id=\"left-out\">.*?</details>|<label hidden>.*?</label>", "", markup
    )
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def part(markup, tag, name):
    return re.search(rf'(?s)<{tag} id="{name}".*?</{tag}>', markup)[0]


@pytest.fixture(scope="module")
def ran(tmp_path_factory, saved):
    kept = {}

    def results_of(name):
        if name not in kept:
            family, rows, settings = designs.DESIGNS[name]
            folder = tmp_path_factory.mktemp("design")
            rows = tiny.write_study(folder / "study") if rows is None else rows
            taught = not isinstance(rows, pd.DataFrame) or "train" in set(rows.split)
            settings = ({"seeds": 2, "steps": 4} if taught else {}) | settings
            kept[name] = wuglab.run(
                rows, model=saved(family), output=folder / "out", quiet=True, **settings
            )
        return kept[name], (kept[name].path / "report.html").read_text("utf-8")

    return results_of


def what_it_had(results):
    """A pattern for each thing that a page may mention, and whether this run had that thing."""
    conditions, manifest = set(results.summary.condition), results.manifest
    contrasts, learns = manifest["contrasts"], "trained" in conditions
    baselines = set(results.comparisons.baseline)
    tables = (results.summary, results.effects, results.correlations, results.preferences)
    return {
        r"train|exposure|vector|\bseeds?\b|made-up|novel|misra|\bcondition|learn(ed|ing)": learns,
        "learner": any(contrast["n_learners"] for contrast in contrasts),
        "accuracy": results.summary.accuracy.notna().any(),
        r"\bdev\b": any(contrast["n_dev"] for contrast in contrasts),
        r"exemplar(?!s\?)|centroid|\bplane\b": results.has("exemplars"),
        "analog": "analogy" in conditions,
        r"\bprompt": "in-context" in conditions or results.has("answers"),
        r"\bprobes?\b|similarity": bool(manifest["settings"]["probe"]),
        "people": results.has("judgements"),
        "frequency|equally frequent": "frequency" in baselines
        or results.tests.control.str.contains("freq").any(),
        "interact": "interaction" in set(results.tests.kind),
        "slope": "trend" in set(results.tests.kind),
        "other exposures|other such": results.has("other_exposures"),
        "a quarter and four": results.comparisons.at_quarter.notna().any(),
        "pre-tokenised": False,
        r"\d% intervals": any(table.ci_low.notna().any() for table in tables),
        "across contrasts|of 1 contrast": len(contrasts) > 1,
    }


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_a_page_leads_with_its_answer_and_mentions_only_what_ran(ran, name):
    results, page = ran(name)
    summary, text = summary_of(results.untouched), text_of(page)
    top = part(page, "header", "overview")
    assert len(summary.found) == 2 and top.count("<figure") == 1
    assert not any(re.match(r"(Yes|No|In part)\b[.,]", sentence) for sentence in summary.found)
    assert len(text_of(part(top, "p", "answer")).split()) < 135
    assert page.count("<dt><a") <= 5
    assert repr(results).split("\n")[1] in summary.question
    for link in re.findall(r'href="#([^"]+)"', page):
        assert f'id="{link}"' in page
    for pattern, had in what_it_had(results).items():
        assert had or not re.findall(f"(?i).{{0,60}}(?:{pattern}).{{0,40}}", text)
    prose = text_of(re.sub(r"(?s)<tbody>.*?</tbody>", "", page))
    unfit = r"\b(nan|inf|logprob|surely|1 (items|seeds|rows))\b|from (?P<end>[\d.]+) to (?P=end)\b"
    assert not re.findall(unfit, prose)


@pytest.mark.parametrize("name", ["categories", "two frames", "rated probes", "preference"])
def test_each_term_is_explained_before_the_next_heading(ran, name):
    results, page = ran(name)
    body = re.sub(
        r"(?s)<(script|style|details|tbody|nav)\b.*?</\1>", "", page.partition('id="methods"')[0]
    )
    body = body.partition("<details")[0]
    glossary = Glossary(results.untouched)
    for block in re.split("<h2", body)[:2]:
        used = {
            term.name
            for term in glossary.explain(
                text_of(block).replace(summary_of(results.untouched).question, "")
            )
        }
        assert used and used <= set(map(html.unescape, re.findall("<dfn>(.*?)</dfn>", block)))


def test_the_first_sentences_have_the_tables_figures(ran):
    results, _ = ran("categories")
    summary, means = summary_of(results.untouched), results.summary.set_index("condition").accuracy
    assert "2 made-up words" in summary.done and "one example" in summary.done
    assert f"{results.summary.n_items[0]} items" in summary.done
    shown = [means["trained"], means["untrained"], results.other_exposures["mean"][0]]
    assert all(whole_percent(value) in summary.found[0] for value in shown)
    results, _ = ran("rated probes")
    summary = summary_of(results.untouched)
    rho = (
        results.correlations.query("group == 'mean within learners'")
        .set_index("condition")
        .spearman
    )
    assert "3 times over, each time from 2 examples" in summary.done
    assert (
        number(rho["trained"]) in summary.found[0] and number(rho["untrained"]) in summary.found[1]
    )


def test_the_methods_have_the_sizes_and_the_interval_that_ran(ran):
    results, page = ran("categories")
    methods, sizes = text_of(part(page, "section", "methods")), results.robustness_counts.exposures
    assert list(sizes) == [1, 2, 4] and "sets of 1, 2 and 4 for each word" in methods
    assert f"on {results.other_exposures.n_sets[0]} other sets" in methods
    assert "at the blank, in" in methods and "At the word" not in methods
    assert part(page, "section", "methods").count("<p>") > 4
    methods = text_of(part(ran("rated probes")[1], "section", "methods"))
    assert "within each of 3 learners, and report the mean" in methods
    assert "the main result has no interval" in text_of(ran("one seed")[1])


def test_carrying_over_is_the_gain_in_the_other_frame(ran):
    results, page = ran("two frames")
    means = results.items.groupby(["condition", "exposure_frame", "frame"])[
        ["logprob", "as_frequent"]
    ].mean()
    table = results.carry_over.set_index(["taught", "tested"])
    trained = means.loc["trained"]
    assert list(table.difference) == pytest.approx(
        list(trained.logprob - means.loc["untrained"].logprob), abs=1e-4
    )
    assert list(table.beyond) == pytest.approx(
        list(trained.logprob - trained.as_frequent), abs=1e-4
    )
    first, second = summary_of(results.untouched).found
    assert number(table.beyond["x", "y"]) in first and "nats per token from 'x' to 'y'" in first
    gap = table.beyond["x", "y"] - table.beyond["y", "y"]
    assert float(re.search(r"in 'y', .*? \((\S+)", second)[1]) == pytest.approx(gap, abs=0.05)
    assert not re.search(r"\(nats\)|\d nats(?! per token)", text_of(page))
    shown = text_of(page.partition('id="exposures"')[2].partition('id="example"')[0])
    assert all(
        words in shown for words in ("(frame: x)", "(frame: y)", "i fed a dog. the {wug} sees")
    )
    assert "cannot be tested" in summary_of(ran("one learner a frame")[0].untouched).found[0]


def test_learners_are_shown_apart_and_the_worst_disagreement_is_named(ran):
    results, page = ran("rated probes")
    assert [
        len(re.findall("<li>", lesson))
        for lesson in re.findall(r'(?s)class="lesson".*?</div>', page)
    ] == [2] * 3
    rows = results.item_summary.query("condition == 'trained'")
    gaps = (rows.rating.rank() - rows.similarity.rank()).abs()
    probe, learner = re.search(r"\(1\) “(\w+)” for the learner (\w+)", text_of(page)).groups()
    assert gaps[(rows.probe == probe) & (rows.learner == learner)].item() == gaps.max()


def test_a_preference_has_no_star_and_no_accuracy(ran):
    _, page = ran("preference")
    assert " / *" not in page and "the model" in text_of(page)


def test_a_reliable_difference_between_two_shares_at_the_ceiling_is_no_finding(ran):
    results, page = ran("preference")
    assert 0 < results.tests.ci_low[0] < results.tests.ci_high[0] < 0.01
    assert "Do the results differ by side? No." in text_of(page)


def test_no_larger_sample_is_promised_where_the_start_is_perfect(ran):
    results, _ = ran("pairs by a column")
    assert (results.summary.query("condition == 'untrained'").accuracy == 1).all()
    answer = top_findings(results.untouched)[0].answer
    assert "can be got right without learning" in answer and "would settle" not in answer


def test_ties_are_not_wins(ran):
    summary = summary_of(ran("only ties")[0].untouched)
    assert "each win 50%" in summary.found[0] and "likeliest" not in summary.found[0]
    assert summary.warnings[-1].startswith("In 100% of the test rows the rivals tie")
    assert not summary_of(ran("preference")[0].untouched).warnings


def test_the_studys_own_manipulation_comes_before_the_mean_over_it(ran):
    assert "by exposure_verb" in summary_of(ran("opposite lessons")[0].untouched).found[0]
    results, page = ran("crossed pairs")
    trained = results.items.query("condition == 'trained'")
    other, own = trained.groupby(trained.verb == trained.exposure_verb).correct.mean()
    said = f"get {whole_percent(own)} of the items right with their own verb and "
    assert said + whole_percent(other) in summary_of(results.untouched).found[0]
    assert "reliable both as it is and beyond" in text_of(part(page, "section", "methods"))


def with_gain(results, condition, beats_a_guess):
    """A sure gain of 0.3 over every baseline, to 0.2 over chance or to 0.1 under it."""
    results = wuglab.load(results.path)
    table = results.comparisons
    own = table.condition == condition
    table.loc[own, ["difference", "ci_low", "ci_high", "p_holm"]] = 0.3, 0.2, 0.4, 0
    table.loc[own, ["at_quarter", "at_four_times"]] = float("nan")
    over_chance = (0.2, 0) if beats_a_guess else (-0.1, 0.2)
    table.loc[own & (table.baseline == "chance"), ["difference", "p_holm"]] = over_chance
    return results


@pytest.mark.parametrize("beats", [False, True])
def test_a_gain_that_stops_short_of_a_guess_is_not_generalising(ran, beats):
    results = with_gain(ran("no exemplars")[0], "trained", beats)
    said = "generalise:" if beats else "gain, but are not shown to beat the 50% of a guess"
    assert summary_of(results).found[0].startswith(f"The trained words {said}")
    assert "turns on" not in summary_of(results).found[0]
    answer = top_findings(results)[0].answer
    assert answer.startswith("Yes." if beats else "In part.")
    assert ("not shown to beat a guess" in answer) != beats


@pytest.mark.parametrize("beats", [False, True])
def test_a_prompt_must_beat_a_guess_too(ran, beats):
    results = with_gain(ran("a prompt")[0], "in-context", beats)
    judged = gains.verdicts_by_contrast(results, gains.claims_of(results, "in-context"))
    assert set(judged) == {"Yes" if beats else "In part"}


@pytest.mark.parametrize("beats", [False, True])
def test_analogy_below_a_guess_is_no_evidence_for_abstraction_via_exemplars(ran, beats):
    results = with_gain(ran("categories")[0], "analogy", beats)
    answer = ViaExemplars().section(results).findings[0].answer
    assert ("fit its exposures generalises" in answer) == beats


@pytest.mark.parametrize("beats", [False, True])
def test_other_exposures_must_beat_a_guess_too(ran, beats):
    results = with_gain(ran("categories")[0], "trained", True)
    others, mean = results.other_exposures, 0.7 if beats else 0.4
    others[["difference", "ci_low", "ci_high", "p_holm"]] = 0.3, 0.2, 0.4, 0
    others[["mean", "mean_low", "mean_high"]] = mean, mean - 0.1, mean + 0.1
    opening = "Yes." if beats else "Yes for these exposures, and in part for others like them."
    assert next(gains.findings(results)).answer.startswith(opening)
    assert ("shown to beat a guess" in summary_of(results).found[0]) != beats


def test_ties_are_said_as_ties(saved):
    same = pd.DataFrame({"contrast": "all", "accuracy": [1.0, 1.0]})
    assert widest_range(same, "others, it") == "With others, it stays at 1.00."
    copy = tiny.save(*tiny.make("bert"), "copy")
    results = wuglab.sweep(
        designs.table(designs.pairs("cat")), models=[saved("bert"), copy], output="out", quiet=True
    )
    first, second = summary_of(results.untouched).found
    assert first == f"The accuracy is {number(results.summary.accuracy[0])} in every model."
    assert "a difference between the models" in second and "tests show" not in second
    page = Path("out/report.html").read_text("utf-8")
    assert not re.search("(?i)train|exposure|seed", text_of(page))
    links = re.findall(r'href="(runs/[^"]+)"', page.partition("<details")[0])
    assert len(links) == 2
    assert all('href="../../report.html"' in Path("out", link).read_text("utf-8") for link in links)


def test_a_new_question_reaches_a_finished_run_and_trains_nothing(saved, command):
    rows = tiny.write_table(
        Path("s.csv"), [("test", "a cat sees.", "a sees cat.")], ("split", "good", "bad")
    )
    call = ("run", rows, "--model", saved("gpt2"), "-o", "out")
    assert command(*call)[1].startswith("How often does the model prefer")
    before = Path("out/items.csv").stat().st_mtime_ns
    _, out, err = command(*call, "--set", f"question={QUESTION}", "--set", "citation=[Our] paper")
    assert out.startswith(QUESTION) and "already holds this run" in err
    page = Path("out/report.html").read_text("utf-8")
    assert html.escape(QUESTION) in page and "The design follows [Our] paper." in page
    assert wuglab.load("out").manifest["study"]["question"] == QUESTION
    assert Path("out/items.csv").stat().st_mtime_ns == before


def test_every_study_of_ours_states_its_question_and_citation():
    files = list((Path(wuglab.__file__).parent / "study" / "data").glob("*/*/study.yaml"))
    assert len(files) == 13
    for path in files:
        about = wuglab.study.loading.load_study(path, {}).about
        assert about["question"].endswith("?") and re.search(r"\(\d{4}\)", about["citation"])
