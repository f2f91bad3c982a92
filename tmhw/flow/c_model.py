"""A model as one C source and its header. This needs no circuit, and no Amaranth."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import real
from tmhw.bandit.trained import TrainedBandit
from tmhw.errors import InputError
from tmhw.flow.c_booleanizer import Readings, c_booleanizer
from tmhw.flow.host import image
from tmhw.flow.render import c_bytes, render
from tmhw.hw.bus import protocol
from tmhw.hw.bus.protocol import WORD, frame_words, slot_bits, words_for
from tmhw.model import bands, lfsr
from tmhw.model.machine import Machine
from tmhw.model.packing import unpack
from tmhw.model.trained import TrainedModel

#: With the folder on the include path, a header of such a name would hide one of the C library.
_HEADERS = frozenset({"features", "math", "stddef", "stdint", "stdio", "stdlib", "string"})
#: The most code that each part takes on a Cortex-M0, and the most stack beside the arrays. Tests hold them to that.
_CODE_BYTES = {"predicting": 600, "columns": 500, "tests": 200, "training": 3200, "ear": 1400}
_FRAME_BYTES = 512
_FINEST_SCALE = 10**6


class Constant(NamedTuple):
    """The tables of a model that only predicts. `templates/c/constant.c.j2` explains them."""

    literals: list[int]
    lengths: list[int]
    weights: list[int]
    ends: list[int]
    #: Without a window, the bits that some literal reads. A literal then has its bit's place in this list.
    used_bits: list[int]


class Tests(NamedTuple):
    """How each of those bits follows from a reading. `columns` has the flags in its low `flag_bits` bits."""

    columns: list[int]
    bounds: list[int]
    flag_bits: int


class CModel:
    """`scale` is that of integer readings, and by default the least at which the training values were whole."""

    def __init__(
        self, trained: TrainedModel, name: str, trains: bool, scale: float | None = None, reading_bits: int = 32
    ) -> None:
        if isinstance(trained, TrainedBandit):
            raise InputError(
                "this model is a bandit, and there is no C model of a bandit; `tmhw verilog` gives its core"
            )
        if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) or len(name) > 70 or name.lower() in _HEADERS:
            raise InputError(
                "a C model's name must be a letter, then up to 69 letters and digits with single underscores, "
                f"and not that of a header of the C library; got {name!r}"
            )
        self.trained, self.name, self.voter = trained, name, trained.voter
        self.config = trained.machine.config if trains else None
        self.framing = trained.front_end and trained.front_end.framing
        #: A model with a filter bank makes its bits itself.
        self.has_columns = not self.framing or scale is not None
        self.scale = _usual_scale(trained) if scale is None else real("--raw-scale", scale, 1e-30, 1e30)
        self.readings = Readings.for_bits(trained.encoding, self.scale, reading_bits) if self.has_columns else None

    def files(self) -> dict[str, str]:
        """The text of the header and of the source, by their names."""
        booleanizer = c_booleanizer(self.trained, self.name, self.readings, is_driver=False)
        return {f"{self.name}.{part}": self.render(f"model.{part}", booleanizer=booleanizer) for part in "hc"}

    def render(self, template: str, **values: object) -> str:
        usual = {"c": self, "name": self.name, "NAME": self.name.upper(), "model": self.trained, "voter": self.voter}
        usual |= {"config": self.config, "window": self.voter.window, "framing": self.framing}
        return render(template, ["c"], usual | {"protocol": protocol, "bands": bands} | values)

    # A model that only predicts

    @property
    def shares_clauses(self) -> bool:
        return self.voter.n_pools < self.voter.n_banks

    @functools.cached_property
    def constant(self) -> Constant:
        tables = Constant([], [], [], [], [])
        for pool in range(self.voter.n_pools):
            for literals, weights in self._clauses_of(pool):
                tables.literals.extend(literals)
                tables.lengths.append(len(literals))
                tables.weights.extend(weights * self.voter.head.adds_votes)
            tables.ends.append(len(tables.lengths))
        if self.voter.window:
            return tables
        place = {bit: place for place, bit in enumerate(sorted({literal // 2 for literal in tables.literals}))}
        renumbered = [2 * place[literal // 2] + literal % 2 for literal in tables.literals]
        return tables._replace(literals=renumbered, used_bits=[*place])

    @functools.cached_property
    def tests(self) -> Tests | None:
        """The flags: 1 if the bit is set for a missing reading, 2 for a category, and 4 if only a gap sets it."""
        if self.config or self.voter.window or not self.readings:
            return None
        every = []
        for number, (column, bounds) in enumerate(
            zip(self.trained.encoding.columns, self.readings.integers, strict=True)
        ):
            every += [(number, int(level < column.typical), bound) for level, bound in enumerate(bounds)]
            every += [(number, 2, code) for code in range(len(column.categories or ()))]
            every += [(number, 5, 0)] * column.missing
        used = [every[bit] for bit in self.constant.used_bits]
        width = max([1, *(flags for _, flags, _ in used)]).bit_length()
        return Tests([column << width | flags for column, flags, _ in used], [bound for *_, bound in used], width)

    def _clauses_of(self, pool: int) -> list[tuple[tuple[int, ...], list[int]]]:
        """Equal clauses are merged, and those that add nothing are left out."""
        voter = self.voter
        merged: dict[tuple[tuple[int, ...], int], NDArray[np.int64]] = {}
        weights = (voter.weights if self.shares_clauses else voter.weights[pool : pool + 1]).T.astype(np.int64)
        for number, (packed, own) in enumerate(zip(voter.include[pool], weights, strict=True)):
            plain, negated = unpack(packed, voter.n_literals).view(bool).reshape(2, -1)
            literals = tuple(sorted((*2 * self._bit_numbers[plain], *2 * self._bit_numbers[negated] + 1)))
            if voter.tolerance or (literals and (voter.counts_failures or not (plain & negated).any())):
                key = literals, 0 if voter.head.adds_votes else number  # Two like clauses are the two nearest.
                merged[key] = merged[key] + own if key in merged else own
        return [(tuple(map(int, key[0])), total.tolist()) for key, total in merged.items() if total.any()]

    @functools.cached_property
    def _bit_numbers(self) -> NDArray[np.int64]:
        """For each bit that a clause sees, its number in the tables."""
        if (window := self.voter.window) is None:
            return np.arange(self.voter.n_features)
        taps = window.tapped_bits(np.zeros(1, int))[0]
        return np.concatenate([np.arange(window.position_bits), window.position_bits + taps])

    # A model that trains

    @property
    def machine(self) -> Machine:
        return self.trained.machine

    @property
    def literal_words(self) -> int:
        return words_for(self.voter.n_literals)

    @property
    def planes(self) -> list[list[list[list[int]]]]:
        """The automata, by pool, clause, word of literals and bit of the state."""
        machine, size = self.machine, 4 * self.literal_words
        planes = np.concatenate([machine.planes[..., :size], machine.include[:, :, None, :size]], axis=2)
        return np.ascontiguousarray(planes).view("<u4").swapaxes(2, 3).tolist()

    @property
    def weight_range(self) -> list[int]:
        return [-self.machine.config.max_weight, self.machine.config.max_weight]

    @property
    def has_magnitudes(self) -> bool:
        """Whether a clause's packet carries its weight."""
        return self.machine.config.weighted and not self.machine.config.coalesced

    @property
    def shared_taps(self) -> tuple[int, ...]:
        return lfsr.shared_polynomial(self.machine.config.lfsr_degree).taps

    @property
    def leap(self) -> int:
        """So many new bits of any stream depend on its state alone."""
        degree = self.machine.config.lfsr_degree
        return min(lfsr.WORD_BITS, degree - max(polynomial.taps[-1] for polynomial in lfsr.polynomials(degree)))

    @property
    def fingerprint(self) -> int:
        return image.fingerprint_of(image.built_in(self.trained))

    @property
    def image_words(self) -> int:
        config = self.machine.config
        clause = config.n_pools * (2 + words_for(config.n_literals * slot_bits(config.state_bits)))
        weights = (2 + config.n_banks) * config.coalesced
        return config.n_clauses * (clause + weights) + (config.n_pools + 2) * frame_words(config)

    # Sizes

    @property
    def channels(self) -> int:
        assert self.framing
        return len(self.trained.encoding.channels) // len(self.framing.features)

    @property
    def _machine_bytes(self) -> int:
        if (config := self.config) is None:
            return 0
        pool = config.draw_bits + 1 + config.n_clauses * self.literal_words * config.state_bits
        weights = config.n_banks * config.n_clauses * config.weighted * c_bytes(self.weight_range) // 2
        return 4 * (3 + config.n_pools * pool + words_for(8 * weights))

    @property
    def ram_bytes(self) -> int:
        ear = 32 + self.channels * bands.BANDS * (20 + self.framing.frames) if self.framing else 0
        return self._machine_bytes + ear

    @property
    def flash_bytes(self) -> int:
        texts, total = [*map(str, self.trained.answers.decision_names or ()), "unsure"], _CODE_BYTES["predicting"]
        if self.config:
            total += self._machine_bytes + _CODE_BYTES["training"]
        else:
            total += sum(map(c_bytes, self.constant._replace(weights=[-1, *self.constant.weights])))
        if self.readings:
            texts += [text for one in self.trained.encoding.columns for text in (one.name, *(one.categories or ()))]
            widest = c_bytes([max(row[0] + row[1] for row in self.readings.layout)])
            total += (
                _CODE_BYTES["columns"] + c_bytes(self.readings.all_integers) + 5 * widest * len(self.readings.layout)
            )
        if self.tests:
            total += _CODE_BYTES["tests"] + c_bytes(self.tests.columns) + c_bytes([-1, *self.tests.bounds])
        if self.framing:
            total += _CODE_BYTES["ear"] + sum(3 + len(self.framing.bounds_of(one)) for one in self.framing.features)
        return total + sum(len(text.encode(errors="replace")) + 5 for text in texts)

    @property
    def stack_bytes(self) -> int:
        words = max(2, self.voter.n_banks)
        if self.config:  # The vote and the feedback have literals of their own.
            words += 2 * self.literal_words + words_for(self.config.n_clauses) * bool(self.voter.window)
        return _FRAME_BYTES + words * WORD // 8 + (0 if self.config else len(self.constant.used_bits))


def _usual_scale(trained: TrainedModel) -> int:
    """A column that no scale makes whole has its readings rounded to millionths."""
    return math.lcm(*(column.scale or _FINEST_SCALE for column in trained.encoding.columns if column.thresholds))
