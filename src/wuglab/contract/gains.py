"""The first finding: do a condition's words gain over their baselines?"""

from collections.abc import Iterator, Sequence

import pandas as pd

from wuglab.contract import ceiling, verdicts
from wuglab.contract.claims import AT_BUDGETS
from wuglab.contract.numbers import counted, interval, listed, named, number, starred
from wuglab.contract.repetition import REPETITION
from wuglab.contract.run import MAIN, START
from wuglab.contract.sample import FREQUENCY
from wuglab.contract.sections import Finding, Grid, by_contrast
from wuglab.contract.verdicts import BUDGETS_SAID, damage, effect, what_would_settle
from wuglab.inference.verdict import IN_PART, NO, NOT_SHOWN, YES, overall
from wuglab.results.stored import StoredResults

CONTROLS = (FREQUENCY, REPETITION)  # Baselines that err high, and so can only withhold a Yes.
GAINED = (YES, IN_PART)
_WORSE = "reliably worse"
_BELOW_CHANCE = 0.01


def findings(results: StoredResults, conditions: Sequence[str] | None = None) -> Iterator[Finding]:
    """One for each of the `conditions` that has a question, or else for each of the run's. Of
    log-probabilities, only for trained ones."""
    outcome = results.comparisons["outcome"].iloc[0] if len(results.comparisons) else "accuracy"
    for record in results.manifest["conditions"]:
        name = record["name"]
        if (
            record["question"] == ""
            or (conditions is not None and name not in conditions)
            or outcome == "similarity"
            or (claims := claims_of(results, name)).empty
        ):
            continue
        rivals = " and ".join(f"'{baseline}'" for baseline in _baselines(claims))
        question = record["question"] or f"Does '{name}' do better than {rivals}?"
        if outcome == "accuracy":
            yield Finding(question, _answer(results, name, claims, outcome))
        elif name in verdicts.with_variants(results, MAIN):
            subject = "training" if name == MAIN else f"'{name}'"
            question = f"Does {subject} make the test sentences more probable?"
            yield Finding(question, _answer(results, name, claims, outcome))


def claims_of(results: StoredResults, condition: str) -> pd.DataFrame:
    """Its judged gains over its start and each null among its baselines, or else over its first
    baseline, and over the `CONTROLS`."""
    described = {record["name"]: record for record in results.manifest["conditions"]}
    table = results.comparisons[results.comparisons["condition"] == condition]
    present = [name for name in described[condition]["baselines"] if name in set(table["baseline"])]
    start = described[condition]["start"]
    needed = [n for n in present if described[n]["is_null"] or n == start] or present[:1]
    return claims_over(results, table, needed and [*needed, *CONTROLS])


def claims_over(
    results: StoredResults, comparisons: pd.DataFrame, baselines: Sequence[str]
) -> pd.DataFrame:
    """Of one condition's rows of `comparisons`: its judged gains over the `baselines`."""
    table = verdicts.judged(results, comparisons)
    guess = table[table["baseline"] == "chance"].set_index("contrast")
    claims = table[table["baseline"].isin(baselines)]
    return claims.assign(
        over_chance=claims["contrast"].map(guess["difference"]).astype(float),
        beats_chance=claims["contrast"].isin(guess.index[guess["holds"]]),
    )


def claims_of_other_exposures(results: StoredResults) -> pd.DataFrame:
    """The judged gains of words that are trained on other exposures like the study's."""
    claims = verdicts.judged(results, results.other_exposures)
    chance = claims["contrast"].map(results.summary.groupby("contrast")["chance"].first())
    return claims.assign(
        over_chance=claims["mean"] - chance, beats_chance=claims["mean_low"] > chance
    )


def _is_plain(claims: pd.DataFrame) -> pd.Series:
    """Which claims are not over one of the `CONTROLS`."""
    return ~claims["baseline"].isin(CONTROLS)


def _baselines(claims: pd.DataFrame) -> list[str]:
    return [name for name in claims["baseline"].unique() if name not in CONTROLS]


def verdicts_by_contrast(results: StoredResults, claims: pd.DataFrame) -> pd.Series:
    """Each contrast's verdict. Yes needs a gain over every baseline, that no other budget
    reverses. It is In part if such a gain stops short of a guess. No needs a gain to be ruled out
    where there was room for one, with none in the margins or under another budget. There was none
    unless any real words pass the test."""
    start = results.summary.query(f"condition == '{START}'").groupby("contrast")["accuracy"].mean()
    verdict_of, standing = {}, ceiling.standing(results)["standing"]
    for contrast, rows in claims.groupby("contrast", sort=False):
        plain, elsewhere = rows[_is_plain(rows)], _under_budgets(rows).values()
        ruled_out = ((plain["verdict"] == NO) & ~(plain["margin_low"] > 0)).any()
        had_room = plain["fails"].any() or not start[contrast] > ceiling.EASY
        had_room &= standing.get(contrast, ceiling.PASSED) == ceiling.PASSED
        if rows["holds"].all() and _WORSE not in elsewhere:
            verdict_of[contrast] = IN_PART if _is_short_of_a_guess(plain) else YES
        elif not rows["holds"].all() and ruled_out and had_room and YES not in elsewhere:
            verdict_of[contrast] = NO
        else:
            verdict_of[contrast] = NOT_SHOWN
    return pd.Series(verdict_of, dtype=object)


def _is_short_of_a_guess(claims: pd.DataFrame) -> bool:
    """Whether one contrast's baselines are all below chance, and its words not shown to pass it."""
    is_below = claims["difference"] > claims["over_chance"] + _BELOW_CHANCE
    return bool((is_below & ~claims["beats_chance"]).all())


def doubt_about(results: StoredResults, claims: pd.DataFrame) -> str:
    """A clause on why gains that look reliable are not shown. It is empty if there is no such."""
    judged, plain = verdicts_by_contrast(results, claims), _is_plain(claims)
    claims = claims[~claims["contrast"].map(judged).isin(GAINED)]
    gained = claims[plain[claims.index]].groupby("contrast")["holds"].all()
    claims = claims[claims["contrast"].isin(gained.index[gained])]
    withheld = set(claims.loc[~claims["holds"], "baseline"])
    if FREQUENCY in withheld:
        return "merely becoming more frequent could give that"
    if REPETITION in withheld:
        return "merely repeating the teaching examples' words could give that"
    if len(claims):
        return "that turns on how far the words were trained"
    if verdicts.mean_accuracy(results, START, judged.index) > ceiling.EASY:
        return "that leaves little room to show learning"
    return ""


def _moved(claims: pd.DataFrame, column: str) -> str:
    """What one contrast's intervals would say, if they were moved to the values in a column."""
    shift, is_plain = claims[column] - claims["difference"], _is_plain(claims)
    low, high = claims["ci_low"] + shift, (claims["ci_high"] + shift).where(is_plain)
    if (low > 0).all():
        return YES
    return _WORSE if (high < 0).any() else NO if (high < claims["smallest"]).any() else NOT_SHOWN


def _under_budgets(claims: pd.DataFrame) -> dict[str, str]:
    """The budgets under which one contrast's intervals would say something else."""
    tried = {name: _moved(claims, name) for name in AT_BUDGETS if claims[name].notna().all()}
    return {name: said for name, said in tried.items() if said != _moved(claims, "difference")}


def _answer(results: StoredResults, condition: str, claims: pd.DataFrame, outcome: str) -> str:
    judged, others = verdicts_by_contrast(results, claims), None
    opening, lead = verdicts.verdict(results, judged), ""
    if condition == MAIN and results.has("other_exposures"):
        others, lead = claims_of_other_exposures(results), "With these exposures, "
        here, elsewhere = overall(judged), overall(verdicts_by_contrast(results, others))
        if here != elsewhere:
            opening = f"{here} for these exposures, and {elsewhere.lower()} for others like them."
    plain = claims[_is_plain(claims)]
    if outcome == "accuracy":
        accuracy, *rivals = (
            number(verdicts.mean_accuracy(results, name, judged.index))
            for name in (condition, *_baselines(claims))
        )
        against = (f"{mean} for '{n}'" for mean, n in zip(rivals, _baselines(claims), strict=True))
        scores = f"'{condition}' scores {accuracy}, against {' and '.join(against)}"
    else:
        start, *further = _baselines(claims)
        change = effect(results, plain[plain["baseline"] == start])
        scores = (
            f"{'the' if lead else 'The'} change {f'from {start!r} ' if further else ''}is {change}"
        )
    gained = plain.groupby("contrast", sort=False)["holds"].all()
    answer = f"{opening} {lead}{scores}.{_faulty_test(results)}"
    if len(gained) > 1 or not plain["fails"].any():
        answer += f" The gain is {verdicts.reliable_in(gained)}."
    answer += _exceptions(results, claims, judged, outcome)
    answer += _budget(claims)
    if others is not None:
        answer += _like_them(results, others, outcome)
    if (judged == YES).any() and results.has("categories"):
        answer += _weakest(results.categories.query("condition == @condition"))
    if damage(results, [condition]):
        answer += " But these words have damaged the model, so the scores may mislead."
    return answer


def _faulty_test(results: StoredResults) -> str:
    table = ceiling.standing(results)
    failed = table[table["standing"] == ceiling.FAILED]
    where = f" in {listed(map(named, failed.index), 5)}" if len(table) > 1 else ""
    text = f" But the test is at fault{where}: even real words fail it in the novel words' place."
    return text if len(failed) else ""


def _exceptions(
    results: StoredResults, claims: pd.DataFrame, judged: pd.Series, outcome: str
) -> str:
    """Why some contrasts did not get a Yes."""

    def where(rows: pd.DataFrame) -> str:
        return f" in {listed(map(named, rows['contrast'].unique()), 5)}" if len(judged) > 1 else ""

    def against(rows: pd.DataFrame, word: str) -> str:
        return f" {word} '{rows['baseline'].iloc[0]}'" if _baselines(claims)[1:] else ""

    is_plain, text = _is_plain(claims), ""
    if len(short := claims[claims["contrast"].map(judged) == IN_PART]):
        text += f" But{where(short)} the words are not shown to beat a guess."
    if len(worse := claims[is_plain & claims["fails"]]):
        text += f" It is reliably worse{against(worse, 'than')}{where(worse)}."
    weak, is_open = claims[is_plain & ~claims["holds"]], claims["contrast"].map(judged) == NOT_SHOWN
    are_easy = worse.empty and verdicts.mean_accuracy(results, START, judged.index) > ceiling.EASY
    if len(weak) and are_easy:
        text += " These items can be got right without learning, so they can hardly show it."
    elif outcome == "accuracy" and len(unsure := weak[is_open[weak.index]]):
        text += f" Its size{where(unsure[:1])} is {effect(results, unsure[:1])}."
    if len(leaning := weak[weak["margin_low"] > 0]):
        text += f" The margins do rise{against(leaning, 'over')}{where(leaning)}."
    # Frequency is named where it takes away some of a gain.
    gains = claims["contrast"].map(claims[is_plain].groupby("contrast")["difference"].min())
    lessened = (gains > 0) & (
        (claims["difference"] < gains - 0.005) | ~claims["contrast"].isin(weak["contrast"])
    )
    withheld = claims[~is_plain & ~claims["holds"] & lessened]
    if len(explained := withheld[withheld["baseline"] == FREQUENCY]):
        text += (
            f" Frequency alone could give such a gain{where(explained)}: over the start, made as "
            f"frequent in ordinary text, it is {effect(results, explained)}."
        )
    is_hopeless = claims["contrast"].isin(explained.loc[explained["verdict"] == NO, "contrast"])
    if len(explained) and is_hopeless[explained.index].all():
        text += " A larger sample would not change that."
    if len(repeated := withheld[withheld["baseline"] == REPETITION]):
        text += (
            f" Merely favouring the exposures' own words could give such a gain{where(repeated)}: "
            f"beyond that, it is {effect(results, repeated)}. To tell the two apart, test on other "
            "words, or give each novel word and learner pairs in which its taught words are wrong."
        )
        is_small = repeated["difference"] < repeated["smallest"]
        is_hopeless |= claims["contrast"].isin(repeated.loc[is_small, "contrast"])
    standing = claims["contrast"].map(ceiling.standing(results)["standing"])
    is_hopeless |= standing.isin(ceiling.AT_FAULT) | (are_easy & (claims["difference"] <= 0))
    unsettled = claims[is_open & ~claims["holds"] & ~is_hopeless].sort_values(
        "p", ascending=False, na_position="first"
    )
    for claim in unsettled[:1].itertuples():
        subject = f"In {named(claim.contrast)} it" if len(judged) > 1 else "It"
        text += what_would_settle(claim, subject)
    return text


def _budget(claims: pd.DataFrame) -> str:
    if claims[list(AT_BUDGETS)].isna().all(axis=None):
        return ""
    turned, several = [], claims["contrast"].nunique() > 1
    for contrast, rows in claims.groupby("contrast", sort=False):
        for budget, said in _under_budgets(rows).items():
            gain = number(rows[budget].min(), signed=True)
            where = f" in {named(contrast)}" if several else ""
            under = f"with {BUDGETS_SAID[budget]} it"
            turned.append(f"{under}, the gain{where} is {gain} ({said.lower()})")
    if turned:
        return f" This verdict turns on the guard's budget: {'; '.join(turned[:4])}."
    return (
        " A quarter and four times the guard's budget, which stopped words, give the same answer."
    )


def _like_them(results: StoredResults, claims: pd.DataFrame, outcome: str) -> str:
    judged, plain = verdicts_by_contrast(results, claims), claims[_is_plain(claims)]
    first = plain.iloc[0]
    if outcome != "accuracy":
        said = f"the change is {effect(results, plain)}"
    elif len(plain) == 1:
        said = f"it scores {interval(first['mean'], first['mean_low'], first['mean_high'])}"
    else:
        said = f"it scores {number(plain['mean'].mean())}"
    sets = counted(int(plain["n_sets"].min()), "set")
    return (
        f" With other exposures like them ({sets}), {said}, and the gain is "
        f"{verdicts.reliable_in(plain['holds'])}.{_exceptions(results, claims, judged, outcome)}"
    )


def _weakest(categories: pd.DataFrame) -> str:
    contrasts = categories["contrast"].nunique()
    scores, least = categories["accuracy"].map(number), number(categories["accuracy"].min())
    if len(categories) <= contrasts or (scores == least).all():
        return ""
    weakest = [
        row.category + (f" in {named(row.contrast)}" if contrasts > 1 else "")
        for row in categories[scores == least].itertuples()
    ]
    subject = "categories are" if weakest[1:] else "category is"
    return f" The weakest {subject} {listed(weakest, 3)}, at {least}."


def comparison_grid(results: StoredResults) -> Grid:
    table, alpha = results.comparisons, verdicts.alpha(results)
    what = table["outcome"].iloc[0] if len(table) else "accuracy"
    caption = (
        f"Differences in {verdicts.outcome_label(what, results).lower()} between conditions, "
        "paired by seed and item. A star marks those that are reliable."
    )
    if FREQUENCY in set(table["baseline"]):
        caption += (
            " 'frequency' is the start, made as frequent in ordinary text as the condition's words."
        )
    if REPETITION in set(table["baseline"]):
        caption += " 'repetition' is the start, biased toward the exposures' own words."
    rows, keys = table[table["baseline"] != "chance"], ["condition", "baseline"]
    return by_contrast(
        "comparisons",
        caption,
        rows,
        keys,
        lambda r: starred(r.difference, r, r.p_holm < alpha),
        True,
    )
