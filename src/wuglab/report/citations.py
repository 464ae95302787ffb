"""What a run's report credits."""

from pathlib import Path

from wuglab.contract.verdicts import learns
from wuglab.results.stored import StoredResults
from wuglab.study.authors import ABOUT
from wuglab.version import __version__

_TEMPLATES = Path(__file__).parent / "templates"
_OF_LEARNING = (
    ABOUT["citation"],
    "Kim & Smolensky (2021), “Testing for grammatical category abstraction in neural language "
    "models”, Proceedings of the Society for Computation in Linguistics 4(1), 467–470",
)
_LEXICON = (
    "Exemplars derived from WordNet 3.0 (Princeton University), LemmInflect (Brad Jascob) and "
    "wordfreq (Robyn Speer)"
)


def uses_lexicon(results: StoredResults) -> bool:
    contrasts = results.manifest.get("contrasts", ())
    has_plane = any(contrast["n_exemplars"] for contrast in contrasts)
    return has_plane and not results.manifest["settings"]["exemplars"]


def citations(results: StoredResults) -> list[str]:
    study = results.manifest["study"]
    cited = [study.get("citation", ""), *(_OF_LEARNING if learns(results) else ()), study["credit"]]
    cited += [_LEXICON] if uses_lexicon(results) else []
    return list(dict.fromkeys(f"{text.rstrip('.')}." for text in cited if text))


def bibtex(results: StoredResults) -> str:
    names = ["learning.bib", "wuglab.bib"] if learns(results) else ["wuglab.bib"]
    version = results.manifest.get("packages", {}).get("wuglab", __version__)
    entries = ((_TEMPLATES / name).read_text("utf-8").strip() for name in names)
    return "\n\n".join(entries).replace("VERSION", version)
