"""What Misra & Kim (2023) published."""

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
