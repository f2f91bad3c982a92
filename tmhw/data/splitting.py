"""Holding some rows out of training, so that a score on them is fair."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import real
from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.data.dataset import Dataset, Places
from tmhw.errors import InputError


def split(data: Dataset, share: float, seed: int, answers: type[Answers] = Classes) -> tuple[Dataset, Dataset]:
    """Rows to train on and rows held out: `share` of each stratum, but never all of one. Groups stay whole."""
    share, strata = real("the held-out share", share, 0, 0.9), answers.strata(data.y)
    if data.segments:
        trained, held = split_segments(data.segments, strata, share, seed)
        return data.take(trained), data.take(held)
    held = held_out_rows(strata, share, seed)
    return data.take(~held), data.take(held)


def held_out_rows(strata: NDArray[np.intp], share: float, seed: int) -> NDArray[np.bool_]:
    """Which rows to keep out of training: `share` of each stratum, but never all of one."""
    order = np.random.RandomState(seed).permutation(len(strata))
    held = np.zeros(len(order), bool)
    for members in (order[strata[order] == number] for number in range(strata.max() + 1)):
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    if not held.any():
        raise InputError(f"{len(held)} rows are too few to hold out {share:g} of each class")
    return held


def split_segments(
    places: Places, labels: NDArray[Any], share: float, seed: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which segments to train on, and which to hold out. No reading is on both sides.

    The groups of the first column stay whole. If there are none, the end of each run is held out.
    """
    if places.groups:
        held = _held_out_groups(next(iter(places.groups.values())), labels, share, seed)
        return ~held, held
    trained, held = np.ones(len(labels), bool), np.zeros(len(labels), bool)
    for members in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(places.runs)) + 1):
        end = members[len(members) - round(share * len(members)) :]
        if len(end) and places.last_lines[members[0]] < places.first_lines[end[0]]:
            held[end] = True
            trained[members] = places.last_lines[members] < places.first_lines[end[0]]
    if not held.any():
        raise InputError(f"the runs are too short to hold out {share:g} of each; name the recordings with --group")
    return trained, held


def _held_out_groups(groups: NDArray[Any], labels: NDArray[Any], share: float, seed: int) -> NDArray[np.bool_]:
    """Whole groups that come near to `share` of each class, but never hold all of one."""
    group, label = (np.unique(values, return_inverse=True)[1] for values in (groups, labels))
    counts = np.zeros((group.max() + 1, label.max() + 1), np.int64)
    np.add.at(counts, (group, label), 1)
    totals = counts.sum(axis=0)

    def miss(taken: NDArray[np.int64]) -> float:
        return float(np.square(taken / totals - share).sum()) if (taken < totals).all() else np.inf

    order, chosen, taken = np.random.RandomState(seed).permutation(len(counts)), [], np.zeros_like(totals)
    for candidate in order:
        if miss(taken + counts[candidate]) < miss(taken):
            chosen.append(candidate)
            taken = taken + counts[candidate]
    if not chosen:  # every group is more than twice the share
        chosen = [min(order, key=lambda candidate: miss(counts[candidate]))]
        if np.isinf(miss(counts[chosen[0]])):
            raise InputError("no group can be held out, since each holds all the segments of some class")
    return np.isin(group, chosen)
