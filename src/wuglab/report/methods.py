"""The methods, as paragraphs that can go into a paper. Each sentence is about what ran."""

from collections.abc import Iterator

from wuglab import analyses
from wuglab.contract.numbers import counted, listed, span, span_of
from wuglab.contract.run import MAIN, START
from wuglab.contract.verdicts import learns
from wuglab.report.procedure import quoted
from wuglab.results.stored import StoredResults
from wuglab.study.carriers import carriers

_QUOTED_EXPOSURES = 8
_KINDS_OF_TEST = ("n_blanks", "n_pairs", "n_unpaired", "n_probes", "n_preferences", "n_options")
_TIES = {"chance": "A tie earned what a guess would.", "wrong": "A tie counted as wrong."}


def methods(results: StoredResults) -> str:
    """An empty line divides the paragraphs."""
    present = set(results.summary["condition"])
    records = [record for record in results.manifest["conditions"] if record["name"] in present]
    conditions = {record["name"]: record["methods"] for record in records}
    start, training = conditions.pop(START, ""), conditions.pop(MAIN, "")
    learning = (
        [*_vectors(results), start, training, *_selection(results)] if learns(results) else []
    )
    said = {record["name"]: record["methods"] for record in results.manifest["analyses"]}
    statistics, known_words, controls = (
        [said.pop(kind.name, "") for kind in part]
        for part in (analyses.RESULTS, analyses.KNOWN_WORDS, analyses.CONTROLS)
    )
    paragraphs = [
        [*_model(results), *_stimuli(results)],
        learning,
        [*_scoring(results), *_reading(results)],
        [*_exemplars(results), *conditions.values()],
        [*statistics, *said.values()],
        known_words,
        controls,
    ]
    return "\n\n".join(filter(None, (" ".join(filter(None, texts)) for texts in paragraphs)))


def _total(results: StoredResults, key: str) -> int:
    return sum(contrast[key] for contrast in results.manifest["contrasts"])


def _model(results: StoredResults) -> Iterator[str]:
    manifest = results.manifest
    model, settings = manifest["model"], manifest["settings"]
    version = f"commit {model['commit'][:10]}" if model["commit"] else ""
    version = version or f"weights {model['weights_hash'][:10]}"
    yield (
        f"We used wuglab {manifest['packages']['wuglab']} with the {model['kind']} language model "
        f"{model['name']} ({version}, {settings['dtype']}), whose weights were not changed."
    )
    if citation := manifest["study"].get("citation"):
        yield f"The design follows {citation.rstrip('.')}."


def _stimuli(results: StoredResults) -> Iterator[str]:
    contrasts = results.manifest["contrasts"]
    categories = sorted({name for contrast in contrasts for name in contrast["categories"]})
    if contrasts[1:]:
        names = listed((contrast["name"] for contrast in contrasts), 10)
        among = f"The categories {listed(categories, 12)} made" if categories else "There were"
        yield f"{among} {len(contrasts):,} contrasts: {names}."
    elif categories[1:]:
        yield f"The categories were {listed(categories, 12)}."
    exposures = dict.fromkeys((name, text) for c in contrasts for name, text in c["exposures"])
    if _total(results, "n_learners"):
        learners = span_of((c["n_learners"] for c in contrasts), "independent learner")
        taught = span_of((c["n_exposures"] for c in contrasts), "exposure")
        each = " in each contrast" if contrasts[1:] else ""
        yield f"We had {learners}{each}, with {taught} in all."
    elif exposures:
        texts = (quoted(text) + (name and f" for {name}") for name, text in exposures)
        subject = "exposures were" if len(exposures) > 1 else "exposure was"
        yield f"The {subject} {listed(texts, _QUOTED_EXPOSURES)}."
    yield _tests(results)
    if credit := results.manifest["study"]["credit"]:
        yield f"Source of the stimuli: {credit.rstrip('.')}."


def _tests(results: StoredResults) -> str:
    contrasts = results.manifest["contrasts"]
    rows = [sum(contrast[kind] for kind in _KINDS_OF_TEST) for contrast in contrasts]
    items = results.summary.groupby("contrast")["n_items"].max()
    text = f"{'Each contrast' if contrasts[1:] else 'The study'} had {span_of(items, 'test item')}"
    if span(items) != span(rows):
        text += f", in {span_of(rows, 'row')}: those with the same content count as one item"
    if _total(results, "n_dev"):
        text += f". Apart from these, it had {span_of((c['n_dev'] for c in contrasts), 'dev item')}"
    return f"{text}."


def _vectors(results: StoredResults) -> Iterator[str]:
    model, seeds = results.manifest["model"], results.manifest["settings"]["seeds"]
    vectors = (
        "one vector, for both input and output"
        if model["tied"]
        else "an input and an output vector"
    )
    each = " for each learner" if _total(results, "n_learners") else ""
    yield (
        "Novel words were added to the model's vocabulary, as in Kim & Smolensky (2021) and Misra "
        f"& Kim (2023). Each had {vectors}, and a fixed output bias of {model['output_bias']:.3g}. "
        f"We ran {counted(seeds, 'seed')}{each}."
    )


def _selection(results: StoredResults) -> Iterator[str]:
    contrasts, s = results.manifest["contrasts"], results.manifest["settings"]
    has_rates, has_dev = len(s["rates"]) > 1, [bool(contrast["n_dev"]) for contrast in contrasts]
    if any(has_dev):
        steps = s["dev_every"]
        every = "at every step" if steps == 1 else f"every {steps} steps and at the last"
        score = "accuracy"
        if any(contrast["dev_unpaired"] for contrast in contrasts):
            score = "score (the good sentences' mean log-probability less the bad ones')"
        kept = f"the {'rate and ' if has_rates else ''}step with the best dev {score}"
        yield f"For each seed we kept {kept}, measured {every}."
    if not all(has_dev):
        opening = "In a contrast with no dev items, we" if any(has_dev) else "We"
        yield f"{opening} kept the last step{' at the highest rate' if has_rates else ''}."


def _scoring(results: StoredResults) -> Iterator[str]:
    manifest, s = results.manifest, results.manifest["settings"]
    is_causal = manifest["model"]["kind"] == "causal"
    sentence = "log-probability" if is_causal else "pseudo-log-likelihood"
    score = "log-probability of its novel words" if s["score"] == "words" else sentence
    score += " per token" if s["per_token"] else ""
    if _total(results, "n_blanks"):
        what = "probability at the blank" if s["score"] == "slot" else f"sentence {score}"
        yield f"An item with a blank was correct if its category's word gave the highest {what}."
    if _total(results, "n_pairs"):
        yield f"A minimal pair was correct if the good sentence had the higher {score}."
    if _total(results, "n_options") or _total(results, "n_preferences"):
        yield f"Each alternative's {score} was turned into its share of its item's probability."
    if s["answer"]:
        yield "Such an item was correct if its right alternative had the largest share."
    if results.summary["accuracy"].notna().any():
        yield _TIES[s["ties"]]
        if any(contrast["categories"][1:] for contrast in manifest["contrasts"]):
            yield "Accuracy is the mean over the categories."
    if _total(results, "n_unpaired"):
        yield f"A sentence with no rival was scored by the {score}."
    if _total(results, "n_probes"):
        yield _similarity(s["similarity"], s.get("language"))
    if s["other_words"] == "masked":
        yield "While one novel word was predicted, the others were masked."


def _similarity(kind: str, language: str | None) -> str:
    if kind == "vectors":
        return (
            "A probe's outcome was its cosine with the novel word's output vector, about the "
            "vocabulary's mean. A probe of several tokens was their mean."
        )
    frames = listed(f"“{text.replace('{_}', '…')}”" for text in carriers(language))
    return (
        f"For similarity, the novel word and the probe each stood at the blank in {frames}. We "
        "took the mean of the model's last states at the dots, standardised on 64 fixed words "
        "of its vocabulary. The direction of that state was added to the direction of the "
        "word's output vector about the vocabulary's mean, and the outcome was the cosine of "
        "the two words' sums."
    )


def _reading(results: StoredResults) -> Iterator[str]:
    """How the text reached the model."""
    manifest, s = results.manifest, results.manifest["settings"]
    if s["chat"] is True:
        used = "scored and trained on" if learns(results) else "scored"
        yield (
            "In the model's own chat template, each row's context was the user's turn and its "
            f"sentence the model's. Only that answer was {used}, without the token that ends the "
            "turn."
        )
    elif s["context"]:
        yield "A row's context stood before its sentence, and was not scored."
    if chat := manifest["model"].get("chat"):
        given = "With our system message" if s["system"] else "With no system message of ours"
        yield f"{given}, the template put {quoted(chat['opening'])} before the user's turn."
        yield f"The template's date was fixed at {chat['date']}." if chat["date"] else ""
    if s["separator"]:
        yield "The model's start token stood between utterances."
    # Older formats did not record whether any sentence needed it.
    if s["detokenize"] and any(c.get("is_pretokenised", True) for c in manifest["contrasts"]):
        yield "In pre-tokenised sentences, we removed the spaces before punctuation and clitics."


def _exemplars(results: StoredResults) -> Iterator[str]:
    s, contrasts = results.manifest["settings"], results.manifest["contrasts"]
    if counts := [n for contrast in contrasts for n in contrast["n_exemplars"]]:
        chosen = "drawn at random from" if s["exemplar_order"] == "random" else "the first on"
        source = "our list" if s["exemplars"] else "a list of English words by frequency"
        yield (
            f"The exemplars were {span(counts)} known single-token {s['exemplar_forms']} of each "
            f"category, {chosen} {source}. The plane is that of their first two principal "
            "components."
        )
