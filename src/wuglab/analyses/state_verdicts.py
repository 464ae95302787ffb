"""From a contrast's shares to two answers: is it the known words' feature, and what carries it?"""

import math
from typing import Any

from wuglab.analyses.state_shares import (
    HELD_OUT,
    LITTLE,
    MOST,
    REMOVE_DIRECTION,
    REMOVE_EXEMPLARS,
    Shares,
)
from wuglab.contract import MAIN
from wuglab.contract.statistics import IN_PART, NO, NOT_SHOWN, YES
from wuglab.contract.verdicts import MOST_OF_A_GAIN

LATER = "Not at first"
# Why nothing can be said.
NO_INTERVAL, NO_MARGIN = "no interval", "no margin"
KNOWN_FAIL, NO_FEATURE, ELSEWHERE = "known words fail", "no feature", "other layers"
ACCOUNTS = {
    "direction": "The direction, and nothing that the nearest exemplars have beyond it",
    "direction in part": "The direction in part, and nothing that the exemplars have beyond it",
    "direction at least": "The direction has a part, and the exemplars are not ruled out",
    "exemplars": "The exemplars, and not at first the direction",
    "exemplars in part": "The exemplars in part, and not at first the direction",
    "exemplars at least": "The exemplars have a part, and the direction is not ruled out",
    "both": "Both have a part",
    "neither": "Neither, for this list of exemplars",
    "neither at first": "Neither at first, and later the direction",
    NOT_SHOWN: NOT_SHOWN,
}
# By whether removing the direction, and removing the exemplars, costs. None is not known.
_BY_COSTS = {
    (True, False): "direction",
    (False, True): "exemplars",
    (True, True): "both",
    (False, False): "neither",
    (True, None): "direction at least",
    (None, True): "exemplars at least",
}


def verdicts_of(shares: Shares) -> dict[str, Any]:
    """A row of the table `mechanism`."""
    unjudged = {"same_feature": NOT_SHOWN, "account": NOT_SHOWN}
    if math.isnan(shares.of(MAIN, "direction", shares.layers[0]).low):
        return unjudged | {"obstacle": NO_INTERVAL}
    if not shares.has_margin(MAIN):
        return unjudged | {"obstacle": NO_MARGIN}
    if not shares.has_margin(HELD_OUT):
        return unjudged | {"obstacle": KNOWN_FAIL}
    layer = _first_for_known_words(shares)
    if not shares.of(HELD_OUT, "direction", layer).low > LITTLE:
        obstacle = NO_FEATURE
    else:
        obstacle = "" if shares.exceeds("whole", layer, MOST) else ELSEWHERE
    feature = {"obstacle": obstacle} if obstacle else _feature(shares, layer)
    return unjudged | {"layer": layer} | feature | _account(shares, layer, not obstacle)


def _first_for_known_words(shares: Shares) -> int:
    """The learned words have no say in the layer. It is an early one, since near the output any
    word that gets the test right must move the direction that stands for the answer."""
    known = {layer: shares.of(HELD_OUT, "direction", layer).value for layer in shares.layers}
    best = max(known.values())
    return next(n for n, share in known.items() if share >= min(best, MOST_OF_A_GAIN * best))


def _feature(shares: Shares, layer: int) -> dict[str, Any]:
    share, random = shares.of(MAIN, "direction", layer), shares.at_random("direction", layer)
    if shares.exceeds("direction", layer, max(MOST, random + LITTLE)):
        return {"same_feature": YES}
    if share.value >= random + LITTLE and shares.exceeds("direction", layer, random):
        return {"same_feature": IN_PART}
    if all(shares.of(MAIN, "direction", n).high < LITTLE for n in shares.layers):
        return {"same_feature": NO}
    later = [
        n for n in shares.layers if n > layer and _costs(shares, "direction", n, searched=True)
    ]
    if share.high < LITTLE and later:
        return {"same_feature": LATER, "later_layer": later[0]}
    return {}


def _account(shares: Shares, known_layer: int, has_feature: bool) -> dict[str, Any]:
    costly = [n for n in shares.layers if _costs(shares, REMOVE_EXEMPLARS, n, searched=True)]
    doubtful = [n for n in shares.layers if not _is_spared(shares, REMOVE_EXEMPLARS, n)]
    # Exemplars may feed the direction. So it is judged no later than where they may first matter.
    layer, spared = min([known_layer, *doubtful]), not doubtful
    direction = _known(
        _costs(shares, REMOVE_DIRECTION, layer), _is_spared(shares, REMOVE_DIRECTION, layer)
    )
    account = _BY_COSTS.get((direction, _known(bool(costly), spared)), NOT_SHOWN)
    later = [
        n for n in shares.layers if n > layer and _costs(shares, REMOVE_DIRECTION, n, searched=True)
    ]
    if account == "neither" and not all(
        _is_spared(shares, REMOVE_DIRECTION, n) for n in shares.layers
    ):
        account = "neither at first" if later else NOT_SHOWN
    if not (has_feature or costly):  # Removing a direction that means nothing shows nothing.
        return {}
    worst = max(costly or shares.layers, key=lambda n: shares.of(MAIN, REMOVE_EXEMPLARS, n).value)
    if account == "direction" and not shares.exceeds(REMOVE_DIRECTION, layer, MOST):
        account = "direction in part"
    if account == "exemplars" and not shares.exceeds(REMOVE_EXEMPLARS, worst, MOST, searched=True):
        account = "exemplars in part"
    layers = {"direction_layer": layer, "exemplar_layer": worst}
    layers |= {"later_cost_layer": later[0]} if later and not direction else {}
    return {"account": account, **layers}


def _for_known_words(shares: Shares, edit: str, layer: int) -> float:
    """A direction that is fitted to few exemplars leaves some of their category in what remains of
    them. Held-out words lose that too, so only a cost beyond theirs is the exemplars' own."""
    control = (HELD_OUT, edit, layer)
    is_controlled = edit == REMOVE_EXEMPLARS and control in shares.measured
    return max(0, shares.of(*control).value) if is_controlled else 0


def _costs(shares: Shares, edit: str, layer: int, searched: bool = False) -> bool:
    floor = max(shares.at_random(edit, layer), _for_known_words(shares, edit, layer))
    return shares.exceeds(edit, layer, floor + LITTLE, searched)


def _is_spared(shares: Shares, removal: str, layer: int) -> bool:
    """Either way may stand in for the other, so it must also cost little once that is gone."""
    other = REMOVE_EXEMPLARS if removal == REMOVE_DIRECTION else REMOVE_DIRECTION
    costs = (shares.of(MAIN, removal, layer), shares.after(other, layer))
    return all(cost.high < _for_known_words(shares, removal, layer) + LITTLE for cost in costs)


def _known(holds: bool, fails: bool) -> bool | None:
    return True if holds else False if fails else None
