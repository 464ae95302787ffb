"""The methods paragraph, from a run's actual settings."""

from wuglab.report import paper
from wuglab.results.manifest import Manifest

_INITS = {
    "gaussian": "the vocabulary's mean",
    "mean": "the vocabulary's mean",
    "words": "the mean of listed words",
    "file": "vectors from a file",
}
_LOSSES = {
    "slot": "the cross-entropy at the novel word's slot, with dropout off",
    "sentence": "the cross-entropy of every token of the exposures, with dropout off",
    "authors": "the cross-entropy under 15% random masking (80/10/10), with dropout on and the "
    "gradient's norm clipped at 1",
}


def methods(manifest: Manifest) -> str:
    s, model, contrasts = manifest["settings"], manifest["model"], manifest["contrasts"]
    version = (
        f"commit {model['commit'][:10]}"
        if model["commit"]
        else f"weights {model['weights_hash'][:10]}"
    )
    sentence = "log-probability" if model["kind"] == "causal" else "pseudo-log-likelihood"
    sentence += " per token" * s["per_token"]
    vectors = "one tied vector" if model["tied"] else "an input and an output vector"
    text = [
        f"We used wuglab {manifest['packages']['wuglab']} with the frozen {model['kind']} model "
        f"{model['name']} ({version}, {s['dtype']}), on the {manifest['path']} path.",
        f"Each novel word had {vectors}, "
        f"initialised at {_INITS[s['init']]} plus Gaussian noise of {s['init_noise']:g} times the "
        f"vocabulary's spread, and a fixed output bias of {model['output_bias']:.3g}.",
        f"Only these vectors were trained, with {'Adam' if s['optimizer'] == 'adam' else 'SGD'} "
        f"(weight decay {s['weight_decay']:g}) for {s['steps']} steps at the rates "
        f"{', '.join(map(str, s['rates']))}, on {_LOSSES[s['loss']]}.",
        f"The number of seeds was {s['seeds']}.",
    ]
    if any(contrast["n_dev"] for contrast in contrasts):
        every = "every step" if s["dev_every"] == 1 else f"every {s['dev_every']} steps"
        among = f" on up to {s['dev_items']} items per category" if s["dev_items"] else ""
        text.append(
            f"For each seed we kept the rate and step with the best dev accuracy, "
            f"measured {every}{among}."
        )
    if not all(contrast["n_dev"] for contrast in contrasts):
        text.append("With no dev items, we kept the last step at the highest rate.")
    if any(contrast["n_blanks"] for contrast in contrasts):
        what = "probability at the blank" if s["score"] == "slot" else f"sentence {sentence}"
        text.append(f"A blank was correct if its category's word had the highest {what}.")
    if any(contrast["n_pairs"] for contrast in contrasts):
        text.append(f"A minimal pair was correct if the good sentence had the higher {sentence}.")
    text.append(f"Ties counted as {s['ties']}, and accuracy is the mean over categories.")
    if s["detokenize"]:
        text.append(
            "Pre-tokenised sentences had the spaces before punctuation and clitics removed."
        )
    if counts := [n for contrast in contrasts for n in contrast["n_exemplars"]]:
        number = f"{min(counts)} to {max(counts)}" if min(counts) < max(counts) else max(counts)
        text.append(
            f"The plane is a PCA of {number} {s['exemplar_order']} single-token "
            f"{s['exemplar_forms']} per category. Regions are Gaussians in its first "
            f"{s['region_dims']} components, drawn from once per seed."
        )
    text.append(
        f"Intervals are {s['confidence'] * 100:g}%, from {s['resamples']} resamples of both "
        "seeds and items, scaled to the crossed-effects standard error. "
        "Tests are Holm-corrected across contrasts."
    )
    return " ".join(text)


def citations(manifest: Manifest) -> list[str]:
    lexicon = not manifest["settings"]["exemplars"] and any(
        c["n_exemplars"] for c in manifest.get("contrasts", ())
    )
    return list(
        filter(
            None, [*paper.CITATIONS, manifest["study"]["credit"], paper.LEXICON_CREDIT * lexicon]
        )
    )
