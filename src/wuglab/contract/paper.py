"""What Misra & Kim (2023) published, and how to cite the sources."""

# Their Table 1: the accuracy of region samples, and half its 95% interval over samples.
TABLE_1_CONDITION = "region"
TABLE_1 = {
    "adj-adverb": (0.93, 0.03),
    "adj-verb": (0.70, 0.06),
    "adverb-verb": (0.87, 0.05),
    "adj-noun": (0.80, 0.08),
    "adverb-noun": (0.89, 0.04),
    "noun-verb": (0.81, 0.08),
}

CITATIONS = (
    "Misra, K. & Kim, N. (2023). Abstraction via exemplars? arXiv:2312.03708.",
    "Kim, N. & Smolensky, P. (2021). Proceedings of the Society for Computation in "
    "Linguistics 4(1), 467–470.",
)
LEXICON_CREDIT = (
    "Exemplars derived from WordNet 3.0 (Princeton University), LemmInflect (Brad Jascob) and "
    "wordfreq (Robyn Speer)."
)
