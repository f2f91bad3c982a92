"""The settings that a search tries, and how each is sized to the limits on work and memory.

Work is counted and never timed, so the same seed gives the same model on any computer.
"""

from __future__ import annotations

import bisect
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.model_selection import ParameterSampler

from tmhw.answers.base import Answers
from tmhw.answers.classes import Classes
from tmhw.answers.levels import Levels
from tmhw.errors import InputError
from tmhw.model.config import MAX_AUTOMATA, MAX_S, MAX_SUM, MAX_T, Config

#: Parameters of an estimator by name, as `set_params` takes them. Each has a type of its own.
Settings = dict[str, Any]
#: The values to draw from, for each name.
Choices = Mapping[str, Sequence[Any]]

THRESHOLDS, STRATEGY = "booleanizer__n_bits", "booleanizer__strategy"
VIEW = ("window", "dilation", "positions")
#: The numbers of clauses that a search tries. Neighbours are about an eighth apart.
SIZES = sorted({2 * round(1.125**step) for step in range(60)})


@dataclass(frozen=True)
class Kind:
    """A kind of machine. To have the search try another, add it to `KINDS`."""

    #: The parameters that make a machine this kind.
    marks: Settings
    #: What is drawn. A name in `per_output` is a multiple of a clause's largest output, and "margin" sets T.
    choices: Choices
    #: T for a margin of 1, from the number of clauses and a clause's largest output.
    unit_margin: Callable[[int, int], float]
    per_output: tuple[str, ...] = ()
    #: Values for the names in `choices`, in their order, that have done well on many tables. They are tried first.
    favourites: tuple[tuple[object, ...], ...] = ()

    @property
    def is_coalesced(self) -> bool:
        return bool(self.marks.get("coalesced"))

    def allows(self, fixed: Settings) -> bool:
        """Whether the user's own settings leave room for this kind."""
        if fixed.get("coalesced"):  # such a machine has weights, whatever `weighted` says
            return self.is_coalesced
        is_fuzzy = "tolerance" in self.choices
        if fixed.get("boost_true_positive") is False if is_fuzzy else fixed.get("tolerance"):
            return False
        return all(fixed.get(name, value) == value for name, value in self.marks.items())


_STRICT: Choices = {"s": (2, 3, 5, 10), "max_literals": (16, 32, None)}
_FUZZY: Choices = {
    "tolerance": (2, 3, 5, 10, 20),
    "s": (1.5, 2, 3, 10),
    "max_literals": (2, 4, 8),
    "margin": (0.5, 1, 2, 4),
}
_FOR_CLASSES = (
    Kind(
        marks={"weighted": False},
        choices=_FUZZY,
        unit_margin=lambda clauses, output: math.sqrt(clauses * output),
        per_output=("s", "max_literals"),
        favourites=(
            (3, 2, 8, 2),
            (5, 3, 8, 2),
            (20, 2.5, 4, 1),
            (3, 2, 8, 4),
            (10, 1.5, 8, 1),
            (5, 20, 8, 0.75),
            (3, 10, 16, 0.5),
        ),
    ),
    Kind(
        marks={"weighted": True},
        choices={**_STRICT, "margin": (0.5, 1, 2, 4, 8)},
        unit_margin=lambda clauses, _: clauses,
        favourites=((2, 32, 4), (5, 32, 1), (2.5, 32, 1), (5, 32, 4)),
    ),
    Kind(
        marks={"weighted": True},
        choices=_FUZZY,
        unit_margin=lambda clauses, output: 8 * math.sqrt(clauses * output),
        per_output=("s", "max_literals"),
        favourites=((5, 3, 8, 2), (2, 2, 8, 4)),
    ),
    Kind(
        marks={"weighted": False},
        choices={**_STRICT, "margin": (0.5, 1, 1.5)},
        unit_margin=lambda clauses, _: math.sqrt(clauses),
        favourites=((5, None, 1),),
    ),
    Kind(
        marks={"coalesced": True, "weighted": True},
        choices={**_STRICT, "margin": (1, 2, 4, 8)},
        unit_margin=lambda clauses, _: clauses,
        favourites=((2, 32, 4), (5, 32, 2)),
    ),
)
_FOR_LEVELS = (
    Kind(
        marks={"weighted": True},
        choices={"s": (1.5, 2, 3, 5), "max_literals": (2, 4, 8, None), "margin": (2, 4, 8, 16)},
        unit_margin=lambda clauses, _: clauses,
        favourites=((2, 4, 8), (2, 8, 8), (2, None, 2), (2, 2, 16)),
    ),
    Kind(
        marks={"weighted": True},
        choices={"tolerance": (1, 2, 3), "s": (2, 4, 6), "max_literals": (2, 4, 8), "margin": (2, 4, 8)},
        unit_margin=lambda clauses, output: clauses * output,
        per_output=("s", "max_literals"),
        favourites=((1, 6, 4, 8), (3, 2, 4, 8)),
    ),
    Kind(
        marks={"weighted": False},
        choices={"tolerance": (1, 2, 3), "s": (2, 4, 6), "max_literals": (2, 4, 8), "margin": (0.4, 0.6, 0.8)},
        unit_margin=lambda clauses, output: clauses * output,
        per_output=("s", "max_literals"),
        favourites=((1, 6, 4, 0.8),),
    ),
    Kind(
        marks={"weighted": False},
        choices={"s": (1.5, 2, 3), "max_literals": (4, 8, None), "margin": (0.3, 0.5)},
        unit_margin=lambda clauses, _: clauses,
        favourites=((2, None, 0.5),),
    ),
)
_UNDER_A_WINDOW = Kind(
    marks={"coalesced": True, "weighted": True},
    choices={"s": (2, 3, 5, 10), "max_literals": (8, 16, 32), "margin": (1.5, 3, 6)},
    unit_margin=lambda clauses, _: clauses,
    favourites=((4, 16, 3),),
)
#: A window has few automata, so these are not traded for clauses. A weight fills a byte with its sign.
_WINDOW_SHAPES: Choices = {THRESHOLDS: (4, 12, 8), "state_bits": (8,), "weight_bits": (7,)}
#: What a search tries, for each kind of answer.
KINDS: dict[type[Answers], tuple[Kind, ...]] = {Classes: _FOR_CLASSES, Levels: _FOR_LEVELS}

#: How to spend memory when there is plenty, when there is little, and when there is next to none.
_ROOMY: Choices = {THRESHOLDS: (12, 24), "state_bits": (8,)}
_TIGHT: Choices = {
    THRESHOLDS: (3, 4, 6, 8, 12, 16, 24),
    STRATEGY: ("labels", "labels", "quantile", "distinct"),
    "state_bits": (4, 5, 6, 8),
    "weight_bits": (4, 6, 8),
}
_BARE: Choices = {THRESHOLDS: (1, 2), "state_bits": (1, 2, 3, 4), "weight_bits": (2, 4)}
#: With fewer candidates than this, a search in short memory goes on to the barest shapes.
_ENOUGH_CANDIDATES = 4
#: How many candidates with a pool for each bank are tried for each coalesced one.
_SEPARATE_PER_SHARED = 4
#: A shared pool with fewer clauses than this for each bank seldom tells the classes apart.
_SHARED_CLAUSES_PER_BANK = 3


def memory_bits(config: Config) -> int:
    """A learner's model memory: each automaton, a copy of its include bit, and the weights."""
    automata = config.n_pools * config.n_clauses * config.n_literals
    return automata * (config.state_bits + 1) + config.n_banks * config.n_clauses * config.weight_bits * config.weighted


def step_work(config: Config) -> int:
    """The work of one training step. The unit is roughly that of evaluating 512 literals of one clause."""
    vectors = -(-config.n_literals // 512)
    if window := config.window:  # A sample is unfolded first, and a clause then takes its literals one by one.
        return window.clause_bits * 8 + config.n_clauses * (vectors + 12 * -(-window.n_places // 256))
    return 60 + min(config.n_banks, 2) * config.n_clauses * (2 + vectors)


@dataclass(frozen=True, eq=False)
class Recipe:
    """Everything about a candidate but its size."""

    kind: Kind
    drawn: Settings
    fixed: Settings

    def settings(self, n_clauses: int) -> Settings:
        settings = self.kind.marks | self.drawn
        output = (settings | self.fixed).get("tolerance") or 1
        for name in self.kind.per_output:
            settings[name] *= output
        T = round(settings.pop("margin") * self.kind.unit_margin(n_clauses, output))
        settings |= {"n_clauses": n_clauses, "T": min(max(T, 1), MAX_T), "s": min(float(settings["s"]), MAX_S)}
        if not settings["weighted"]:
            settings.pop("weight_bits", None)
        return settings | self.fixed


@dataclass(frozen=True, eq=False)
class Candidate:
    recipe: Recipe
    n_clauses: int
    config: Config

    @property
    def settings(self) -> Settings:
        return self.recipe.settings(self.n_clauses)

    @property
    def key(self) -> frozenset[tuple[str, object]]:
        """Candidates that train the same model have the same key."""
        return frozenset(self.settings.items())


@dataclass(frozen=True, eq=False)
class Space:
    """The candidates for one table."""

    kinds: Sequence[Kind]
    #: The machine that some settings give on this table.
    config_of: Callable[[Settings], Config]
    #: The settings that the user gave.
    fixed: Settings
    n_columns: int
    #: Those of a sample that is a signal, along which a window may slide. For any other sample this is 0.
    steps: int
    #: Whether the search may choose how many thresholds a column gets.
    chooses_thresholds: bool
    max_clauses: int
    max_step_work: float
    max_memory_bits: int | None
    #: A further limit, such as whether a learner core fits a part.
    fits: Callable[[Config], bool] | None

    def candidates(self, seed: int) -> Iterator[Candidate]:
        """Distinct candidates, the likeliest first. Each has as many clauses as the limits allow."""
        # The two families are drawn apart. A shared pool fits where a pool for each bank needs barer shapes, and
        # it must not keep those from being tried.
        separate, shared = self._with_separate_pools(seed), self._with_one_pool(seed)
        families = [(self._under_a_window(seed), 2 * _SEPARATE_PER_SHARED)]
        if not self.fixed.get("window"):
            families += [(separate, _SEPARATE_PER_SHARED), (shared, 1)]
        seen = set()
        while turn := [one for family, count in families for one in itertools.islice(family, count)]:
            for candidate in turn:
                if (key := candidate.key) not in seen:
                    seen.add(key)
                    yield candidate
        if not seen:
            recipes = self._recipes(_BARE, seed, [_UNDER_A_WINDOW] if self.fixed.get("window") else self._kinds)
            least = min(memory_bits(self.config_of(recipe.settings(2))) for recipe in recipes)
            raise InputError(
                f"no model of this data fits: the smallest has {least:,} bits of model memory. "
                "Allow more memory, fix fewer settings, or use fewer columns"
            )

    def smaller(self, candidate: Candidate) -> list[Candidate]:
        """Candidates of the same recipe that take at most half of its memory, the smallest first."""
        recipe, found = candidate.recipe, []
        fewer = [{THRESHOLDS: count} for count in (4, 8) if count < recipe.drawn.get(THRESHOLDS, 0)]
        for change, n_clauses in itertools.product([*fewer, {}], (10, 20, 40, 80, 160, 320)):
            changed = dataclasses.replace(recipe, drawn=recipe.drawn | change)
            config = self.config_of(changed.settings(n_clauses))
            if 2 * memory_bits(config) <= memory_bits(candidate.config) and self._fits(config):
                found.append(Candidate(changed, config.n_clauses, config))
        return sorted(found, key=lambda one: memory_bits(one.config))

    def _with_separate_pools(self, seed: int) -> Iterator[Candidate]:
        """The barest shapes are tried only if few others fit."""
        kinds, seen = [kind for kind in self._kinds if not kind.is_coalesced], set()
        for shapes in (_TIGHT if self.is_tight else _ROOMY, _BARE):
            for candidate in filter(None, map(self._largest, self._recipes(shapes, seed, kinds))):
                seen.add(candidate.key)
                yield candidate
            if len(seen) >= _ENOUGH_CANDIDATES or (seen and not self.is_tight):
                return

    def _with_one_pool(self, seed: int) -> Iterator[Candidate]:
        """One pool serves every class, so shapes that leave it only a few clauses for each come last."""
        kinds = [kind for kind in self._kinds if kind.is_coalesced]
        shapes = (_TIGHT, _BARE) if self.is_tight else (_ROOMY,)
        recipes = itertools.chain.from_iterable(self._recipes(each, seed, kinds) for each in shapes)
        last = []
        for candidate in filter(None, map(self._largest, recipes)):
            if candidate.n_clauses >= _SHARED_CLAUSES_PER_BANK * candidate.config.n_banks:
                yield candidate
            else:
                last.append(candidate)
        yield from sorted(last, key=lambda candidate: -candidate.n_clauses)

    def _under_a_window(self, seed: int) -> Iterator[Candidate]:
        """The favourite under each window, and then random draws under each in turn."""
        kind, views = _UNDER_A_WINDOW, self._views()
        shapes = {
            name: values for name, values in _WINDOW_SHAPES.items() if self.chooses_thresholds or name != THRESHOLDS
        }
        last = {name: values[-1] for name, values in shapes.items()}
        favourites = [dict(zip(kind.choices, values, strict=True)) | last for values in kind.favourites for _ in views]
        draws = [*favourites, *(recipe.drawn for recipe in self._draws(kind, shapes, seed))]
        recipes = (Recipe(kind, drawn | view, self.fixed) for drawn, view in zip(draws, itertools.cycle(views)))
        return filter(None, map(self._largest, recipes))

    def _views(self) -> list[Settings]:
        """The user's window, or else a few taps that span from one step of a signal to about half of it."""
        if self.fixed.get("window"):
            return [{}]
        if not self.steps or not _UNDER_A_WINDOW.allows(self.fixed):
            return []
        shapes = [(4, self.steps // 16), (3, 2), (3, self.steps // 8), (4, 1), (6, self.steps // 12), (2, 3), (1, 1)]
        fitting = dict.fromkeys((taps, gap) for taps, gap in shapes if gap and 2 * (taps - 1) * gap < self.steps - 1)
        return [{"window": (taps,), "dilation": gap, "positions": False} for taps, gap in fitting]

    @functools.cached_property
    def is_tight(self) -> bool:
        """Whether memory is so short that clauses must be traded against thresholds and state bits."""
        return not self.fixed.get("window") and not self._fits(self._usual)

    @functools.cached_property
    def _usual(self) -> Config:
        """An everyday machine for this table."""
        kind = next(kind for kind in self.kinds if kind.allows(self.fixed))
        return self.config_of(next(self._recipes(_ROOMY, 0, [kind])).settings(100))

    @functools.cached_property
    def _kinds(self) -> list[Kind]:
        """Sharing clauses saves memory and not work, so it is tried only if many banks must share little memory."""
        may_share = self.fixed.get("coalesced") or (self.is_tight and self._usual.n_banks > 2)
        return [kind for kind in self.kinds if kind.allows(self.fixed) and (may_share or not kind.is_coalesced)]

    def _recipes(self, shapes: Choices, seed: int, kinds: list[Kind]) -> Iterator[Recipe]:
        shapes = self._possible(shapes)
        if shapes == self._possible(_ROOMY):
            richest = {name: values[-1] for name, values in shapes.items()}
            for kind in kinds:
                for values in kind.favourites:
                    yield Recipe(kind, dict(zip(kind.choices, values, strict=True)) | richest, self.fixed)
        for recipes in itertools.zip_longest(*(self._draws(kind, shapes, seed + i) for i, kind in enumerate(kinds))):
            yield from filter(None, recipes)

    def _possible(self, shapes: Choices) -> Choices:
        """Those of the shapes that make sense for this table."""
        if not self.chooses_thresholds:
            return {name: values for name, values in shapes.items() if name not in (THRESHOLDS, STRATEGY)}
        most = max(1, 2048 // self.n_columns)  # a wide table, such as one of pixels, gets few
        return {**shapes, THRESHOLDS: sorted({min(count, most) for count in shapes[THRESHOLDS]})}

    def _draws(self, kind: Kind, shapes: Choices, seed: int) -> list[Recipe]:
        choices = {**kind.choices, **shapes}
        if "tolerance" in choices and self.n_columns >= 400:  # the patterns in an image are long
            choices["tolerance"] = (10, 20, 50)
        count = min(60, math.prod(map(len, choices.values())))
        draws = ParameterSampler(choices, count, random_state=seed % (1 << 32))
        return [Recipe(kind, drawn, self.fixed) for drawn in draws]

    def _fits(self, config: Config) -> bool:
        if self.max_memory_bits is not None and memory_bits(config) > self.max_memory_bits:
            return False
        return self.fits is None or self.fits(config)

    def _largest(self, recipe: Recipe) -> Candidate | None:
        def sized(n_clauses: int) -> Config:
            return self.config_of(recipe.settings(n_clauses))

        if "n_clauses" in self.fixed:
            sizes = [self.fixed["n_clauses"]]
        else:
            smallest = sized(2)
            most = min(self.max_clauses, MAX_AUTOMATA // (smallest.n_pools * max(256, smallest.n_literals)))
            most = min(most, 2 * (MAX_SUM // smallest.largest_sum))
            sizes = [size for size in SIZES if size <= most]
            affordable = bisect.bisect(sizes, self.max_step_work, key=lambda size: step_work(sized(size)))
            sizes = sizes[: max(affordable, bisect.bisect(sizes, 20))]  # however large the table, 20 are allowed
        # Bisection ends just above a size that it has seen to fit, even if a larger size should fit too.
        count = bisect.bisect(sizes, False, key=lambda size: not self._fits(sized(size)))
        return Candidate(recipe, sizes[count - 1], sized(sizes[count - 1])) if count else None
