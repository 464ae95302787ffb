"""Whether a run that was made again gave the results that are stored."""

import numpy as np
import pandas as pd

from wuglab.errors import InputError
from wuglab.results.checkpoints import VECTORS
from wuglab.results.stored import StoredResults

# Other hardware, or states from the cache, move the last digits by less than this share.
_ROUNDING = 1e-4


def same_results(stored: StoredResults, fresh: StoredResults) -> bool:
    """A stored file that is damaged counts only if the fresh one has the hash that it once had."""
    before, after = stored.manifest, fresh.manifest
    if before["identity"] != after["identity"] or before["tables"].keys() != after["tables"].keys():
        return False
    try:
        return _same_vectors(stored, fresh) and all(
            _same_table(stored, fresh, name) for name in after["tables"]
        )
    except InputError:
        return False


def _same_vectors(stored: StoredResults, fresh: StoredResults) -> bool:
    if stored.manifest["files"][VECTORS] == fresh.manifest["files"][VECTORS]:
        return True
    before, after = stored.vectors, fresh.vectors
    return before.keys() == after.keys() and all(_close(before[k], after[k]) for k in after)


def _same_table(stored: StoredResults, fresh: StoredResults, name: str) -> bool:
    before, after = (results.manifest["tables"][name] for results in (stored, fresh))
    if before["sha256"] == after["sha256"]:
        return True
    if (before["columns"], before["rows"]) != (after["columns"], after["rows"]):
        return False
    # Our own columns are in nats or shares. A user's may be on any scale.
    least_scale = 0 if f"analysis {after['analysis']}" in fresh.manifest["fingerprints"] else 1
    return all(
        _same_column(old[column], new[column], least_scale)
        for old, new in zip(stored.chunks(name), fresh.chunks(name), strict=True)
        for column in new
    )


def _same_column(before: pd.Series, after: pd.Series, least_scale: float) -> bool:
    if before.dtype.kind == after.dtype.kind == "f":
        before, after = before.to_numpy(), after.to_numpy()
        return bool(np.allclose(before, after, _ROUNDING, _ROUNDING * least_scale, equal_nan=True))
    return bool(before.equals(after))


def _close(before: np.ndarray, after: np.ndarray) -> bool:
    return before.shape == after.shape and bool(
        np.linalg.norm(before - after) <= _ROUNDING * np.linalg.norm(before)
    )
