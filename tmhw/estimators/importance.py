"""How much a model's clauses rest on each column."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tmhw.data.encoding import Encoding
from tmhw.model.voter import Voter


def column_importances(voter: Voter, encoding: Encoding) -> NDArray[np.float64]:
    """For each column, the share of its values that each clause rules out, summed over the clauses by their weights.

    A clause that rules out little of a column hardly needs it, so the shares are squared.
    """
    include = voter.include_bits().reshape(-1, 2, voter.clause_bits).astype(bool)
    weights, totals, first = np.abs(voter.weights).ravel(), [], 0
    for column in encoding.columns:
        true, false = include[:, :, first : first + column.n_bits].transpose(1, 0, 2)
        count, first = len(column.thresholds), first + column.n_bits
        if count:  # The thresholds cut the column into bins of about equal size.
            below = (true[:, :count] * np.arange(1, count + 1)).max(axis=1)
            above = (false[:, :count] * np.arange(count, 0, -1)).max(axis=1)
            ruled_out = np.minimum(below + above, count) / (count + 1)
        else:
            ruled_out = np.where(true.any(axis=1), column.n_bits - 1, false.sum(axis=1)) / max(1, column.n_bits)
        totals.append(weights @ ruled_out**2)
    return np.array(totals) / (sum(totals) or 1)
