"""Taking in other libraries' models. Only their objects' attributes are read, so none of them is imported."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import whole
from tmhw.answers.classes import Classes
from tmhw.answers.head import ArgmaxHead, ClassifyingHead, LevelHead, classifying_head
from tmhw.answers.levels import Levels
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, encoding_of, fitted_copy
from tmhw.data.encoding import Encoding
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.regressor import TsetlinRegressor
from tmhw.estimators.windows import encoding_under
from tmhw.model.config import MAX_S, MAX_SUM, MAX_T, Config, alternating_polarity
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.model.window import Window

#: Another library's model. None of those libraries is imported, so their classes cannot be named here.
ForeignModel = Any
#: A classifier or a regressor, as its source is. A union would make every typed caller narrow it.
Imported = Any


def classifier_of(
    machine: Machine, classes: ArrayLike | None = None, booleanizer: Booleanizer | None = None
) -> TsetlinClassifier:
    """A classifier that trains `machine` in place, and has that machine's rule as its parameters."""
    return _wrap(TsetlinClassifier()._take_rule_of(machine.config), machine, classes, booleanizer)


def from_arrays(
    include: ArrayLike,
    weights: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    booleanizer: Booleanizer | None = None,
    sum_clamp: int | None = None,
    tolerance: int | None = None,
) -> TsetlinClassifier:
    """A model that classifies but cannot be trained on, from plain arrays.

    `include` is (banks, clauses, 2 * bits), or (clauses, 2 * bits) if all banks share their clauses; `weights` is
    signed, (banks, clauses). One bank means two classes. A fitted `booleanizer` lets raw columns go in.
    Sums are clamped to `sum_clamp` before the argmax. A `tolerance` makes the clauses fuzzy, as in `TsetlinClassifier`.
    """
    include = np.asarray(include)
    pools = include[None] if include.ndim == 2 else include
    voter = Voter.from_arrays(pools, np.asarray(weights), tolerance=tolerance)
    voter = dataclasses.replace(voter, head=classifying_head(voter.n_banks, sum_clamp))
    model = TsetlinClassifier(voter.weights.shape[1], weighted=True, tolerance=voter.tolerance)
    return _wrap(model, voter, classes, booleanizer)


def from_tmu(
    model: ForeignModel, *, classes: ArrayLike | None = None, booleanizer: Booleanizer | None = None
) -> Imported:
    """From a trained tmu `TMClassifier` or `TMCoalescedClassifier`, with or without `patch_dim`, or a `TMRegressor`.

    As there, a regressor's predictions do not stop at the highest target.
    """
    with _reading(model, "tmu", ("TMClassifier", "TMCoalescedClassifier", "TMRegressor")):
        if "TMRegressor" in _kinds(model):
            if model.patch_dim is not None:
                raise InputError("a regressor with patch_dim cannot be imported: regression takes no window")
            states, state_bits = _tmu_states([model.clause_bank])
            weights = np.array([model.weight_bank.get_weights()])
            return _regressor(model, states, state_bits, weights, False, classes, booleanizer)
        keys = list(model.weight_banks.classes())
        coalesced = "TMCoalescedClassifier" in _kinds(model)
        banks = [model.clause_bank] if coalesced else [model.clause_banks[key] for key in keys]
        weights = np.array([model.weight_banks[key].get_weights() for key in (sorted(keys) if coalesced else keys)])
        states, state_bits = _tmu_states(banks)
        window = None if model.patch_dim is None else _window(banks[0].dim, banks[0].patch_dim)
        if not coalesced and weights.shape[1] % 2 == 0:  # tmu has the positive clauses first
            order = np.arange(weights.shape[1]).reshape(2, -1).T.ravel()
            states, weights = states[:, order], weights[:, order]
        return _classifier(model, states, state_bits, weights, None, window, classes, booleanizer)


def _tmu_states(banks: list[ForeignModel]) -> tuple[NDArray[np.uint32], int]:
    """The states of these clause banks, and the bits of one."""
    for bank in banks:  # A bank on a GPU brings the host's copy up to date only when asked.
        getattr(bank, "synchronize_clause_bank", lambda: None)()
    shape = (banks[0].number_of_clauses, banks[0].number_of_literals, banks[0].number_of_state_bits_ta)
    return np.array([_states(bank.clause_bank, *shape) for bank in banks]), shape[2]


def from_pytsetlinmachine(
    model: ForeignModel, *, classes: ArrayLike | None = None, booleanizer: Booleanizer | None = None
) -> Imported:
    """From a trained `MultiClassTsetlinMachine`, its convolutional form, or a `RegressionTsetlinMachine`.

    As there, sums are clamped to T.
    """
    handles = {
        "MultiClassTsetlinMachine": "mc_tm",
        "MultiClassConvolutionalTsetlinMachine2D": "mc_ctm",
        "RegressionTsetlinMachine": "rtm",
    }
    with _reading(model, "pyTsetlinMachine", tuple(handles)):
        handle = next(handles[kind] for kind in _kinds(model) if kind in handles)
        if getattr(model, handle) is None:
            raise InputError("this pyTsetlinMachine model has not been trained")
        shape = (model.number_of_clauses, model.number_of_features, model.number_of_state_bits)
        stored = [model.get_state()] if handle == "rtm" else model.get_state()
        states = np.array([_states(planes, *shape) for _, planes in stored])
        magnitudes = np.array([magnitudes for magnitudes, _ in stored], np.int64)
        if handle == "rtm":
            return _regressor(model, states, shape[2], magnitudes, True, classes, booleanizer)
        window = None
        if handle == "mc_ctm":
            window = _window((model.dim_x, model.dim_y, model.dim_z), model.patch_dim)
        elif model.indexed and not model.append_negated:
            raise InputError("an indexed pyTsetlinMachine model without negated literals cannot be imported")
        if not model.append_negated:
            states = np.concatenate([states, np.zeros_like(states)], axis=-1)
        weights = magnitudes * alternating_polarity(shape[0])
        return _classifier(model, states, shape[2], weights, model.T, window, classes, booleanizer)


def from_green_tsetlin(
    model: ForeignModel, *, classes: ArrayLike | None = None, booleanizer: Booleanizer | None = None
) -> TsetlinClassifier:
    """From a trained green-tsetlin `TsetlinMachine`. Only its clauses and weights are taken."""
    with _reading(model, "green-tsetlin", ("TsetlinMachine",)):
        if model._state is None:
            raise InputError("this green-tsetlin model has not been trained")
        if model.get_ruleset().is_multi_label:
            raise InputError(
                "a green-tsetlin model with multi_label=True cannot be imported: tmhw gives a row one class"
            )
        return from_arrays(model._state.c >= 0, model._state.w.T, classes=classes, booleanizer=booleanizer)


def _kinds(model: ForeignModel) -> list[str]:
    return [kind.__name__ for kind in type(model).__mro__]


@contextmanager
def _reading(model: ForeignModel, library: str, kinds: tuple[str, ...]) -> Iterator[None]:
    name = type(model).__name__
    if "Convolutional" in name and name not in kinds:
        raise InputError(f"{name} is convolutional, but not of a kind that can be imported from {library}")
    if not set(kinds) & set(_kinds(model)):
        raise InputError(f"expected a {' or '.join(kinds)} from {library}; got a {name}")
    try:
        yield
    except (AttributeError, IndexError) as error:
        raise InputError(
            f"this {name} is untrained, or not laid out as {library}'s dense models are ({error})"
        ) from None


def _window(shape: Sequence[int], patch: Sequence[int]) -> Window:
    """The window of tmu or pyTsetlinMachine, which take the first axis of a sample and of a patch as the width.

    They read the C-ordered bits all the same, so an image that is not square is cut into other rows than its own.
    """
    (columns, rows, depth), (width, height) = shape, patch
    if rows == 1:  # a signal, which is one column here
        rows, columns, height, width = columns, rows, width, height
    return Window(rows, columns, depth, height, width)


def _states(planes: NDArray[Any], clauses: int, literals: int, state_bits: int) -> NDArray[np.uint32]:
    """From 32-bit planes, laid out (clauses, chunks, state_bits), to (clauses, literals)."""
    words = np.ascontiguousarray(np.asarray(planes, "<u4").reshape(clauses, -1, state_bits).transpose(2, 0, 1))
    states = np.zeros((clauses, literals), np.uint32)
    for bit, plane in enumerate(words):
        states |= (
            np.unpackbits(plane.view(np.uint8), axis=-1, count=literals, bitorder="little").astype(np.uint32) << bit
        )
    return states


def _rule_of(
    source: ForeignModel, states: NDArray[np.uint32], state_bits: int, magnitudes: NDArray[np.integer]
) -> dict[str, Any] | None:
    """The parameters with which tmhw goes on training the source, or None if that is outside tmhw's ranges."""
    fits = state_bits <= 16 and source.T <= MAX_T and 1 <= source.s <= MAX_S and states.shape[1] > 1
    # tmhw always learns negated literals, so it cannot go on training a model that does without them.
    negates = getattr(source, "feature_negation", True) and getattr(source, "append_negated", True)
    if not (fits and negates) or magnitudes.min() < 0 or magnitudes.max() >= 1 << 16:
        return None
    budget = source.max_included_literals
    return {
        "n_clauses": states.shape[1],
        "T": int(source.T),
        "s": float(source.s),
        "state_bits": state_bits,
        "weighted": bool(source.weighted_clauses or (magnitudes != 1).any()),
        "boost_true_positive": bool(source.boost_true_positive_feedback),
        "weight_bits": max(12, int(magnitudes.max()).bit_length()),
        "max_literals": budget if budget and budget < states.shape[2] else None,
    }


def _machine(config: Config, states: NDArray[np.uint32], weights: NDArray[np.integer]) -> Machine:
    machine = Machine(config)
    machine.set_states(states)
    machine.weights[:] = weights
    return machine


def _classifier(
    source: ForeignModel,
    states: NDArray[np.uint32],
    state_bits: int,
    weights: NDArray[np.integer],
    sum_clamp: int | None,
    window: Window | None,
    classes: ArrayLike | None,
    booleanizer: Booleanizer | None,
) -> TsetlinClassifier:
    """A whole machine if the source is within tmhw's ranges; otherwise its clauses and weights alone."""
    banks, clauses = weights.shape
    if banks < 2:
        raise InputError("this model has only one class")
    head, coalesced = ArgmaxHead(banks, sum_clamp), len(states) < banks
    magnitudes = np.abs(weights.astype(np.int64)) if coalesced else weights * alternating_polarity(clauses)
    rule = _rule_of(source, states, state_bits, magnitudes)
    if rule is None or (clauses << rule["weight_bits"] > MAX_SUM if coalesced else clauses % 2):
        voter = Voter.from_arrays(states >> (state_bits - 1), weights, head, window=window)
        return _wrap_foreign(TsetlinClassifier(clauses, weighted=True), voter, classes, booleanizer)
    model = TsetlinClassifier(**rule, bank_per_class=True, coalesced=coalesced)
    n_features = window.n_features if window else states.shape[2] // 2
    config = Config(n_features, head, window=window, coalesced=coalesced, **rule)
    return _wrap_foreign(model, _machine(config, states, weights), classes, booleanizer)


def _regressor(
    source: ForeignModel,
    states: NDArray[np.uint32],
    state_bits: int,
    weights: NDArray[np.integer],
    clipped: bool,
    classes: ArrayLike | None,
    booleanizer: Booleanizer | None,
) -> TsetlinRegressor:
    """As `_classifier`."""
    if classes is not None:
        raise InputError("this model is a regressor, so it has no classes")
    levels = Levels(LevelHead(whole("a regressor's T", source.T, 1, MAX_T) + 1), source.min_y, source.max_y, clipped)
    rule, n_features = _rule_of(source, states, state_bits, weights), states.shape[2] // 2
    state: Machine | Voter
    if rule is None or weights.shape[1] << rule["weight_bits"] > MAX_SUM:
        model = TsetlinRegressor(weights.shape[1], levels.steps)
        state = Voter.from_arrays(states >> (state_bits - 1), weights, levels.head)
    else:
        model = TsetlinRegressor(**rule, min_weight=1)
        state = _machine(model._config(n_features, levels, model._rule()), states, weights)
    return model._adopt(state, _booleanizer_for(n_features, booleanizer), levels)


def _booleanizer_for(n_features: int, given: Booleanizer | None) -> Booleanizer:
    return fitted_copy(booleanizer_of(Encoding.of_bits(n_features)) if given is None else given, n_features)


def _wrap_foreign(
    model: TsetlinClassifier, state: Machine | Voter, classes: ArrayLike | None, booleanizer: Booleanizer | None
) -> TsetlinClassifier:
    """As `_wrap`, but images that are not square are also taken in the shape that the source took; see `_window`."""
    window = state.voter().window
    if window and window.columns not in (1, window.rows):
        given = _booleanizer_for(window.n_features, booleanizer)
        encoding = encoding_under(window, encoding_of(given))
        source_shape = window.columns, window.rows, len(encoding.channels)
        booleanizer = booleanizer_of(dataclasses.replace(encoding, source_shape=source_shape), given)
    return _wrap(model, state, classes, booleanizer)


def _wrap(
    model: TsetlinClassifier, state: Machine | Voter, classes: ArrayLike | None, booleanizer: Booleanizer | None
) -> TsetlinClassifier:
    voter = state.voter()
    assert isinstance(voter.head, ClassifyingHead)
    labels = np.arange(voter.n_classes) if classes is None else np.asarray(classes)
    if labels.shape != (voter.n_classes,) or len(set(labels.tolist())) != len(labels) or None in labels.tolist():
        raise InputError(f"classes must be {voter.n_classes} different labels; got {classes!r}")
    return model._adopt(state, _booleanizer_for(voter.n_features, booleanizer), Classes(voter.head, labels))
