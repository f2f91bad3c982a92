"""Coordinate descent on truth tables, each of which fills one LUT and casts one vote.

A visit takes one table out of its bank's sum, and works out for every row what the loss would gain if the table fired
there. Those gains, added up by the table's cell and by each other bit, show the best bit to put in place of one of its
inputs, and then the best value for each cell. The loss is the cross-entropy of a softmax, or for a regressor the
squared error. All of a visit is in integers, so neither the vector path nor the threads change the result.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw.answers.head import ArgmaxHead, Head, LevelHead
from tmhw.data.blocks import PackedBits
from tmhw.engine import native
from tmhw.errors import InputError

Ints = NDArray[np.int32]

#: Rows, counting their moved copies, whose gains still add up in 32 bits.
MAX_ROWS = 16_000_000
#: These three are as in the kernel: a standing counts sixteenths of a vote, and rows come in blocks.
_PER_VOTE, _BLOCK, _ONE = 16, 256, 256
_STANDINGS = np.arange(-4096, 4097)
#: With fewer rows, a thread would spend more on waiting than it saves.
_ROWS_A_THREAD = 40_000


@dataclass
class Node:
    """A truth table that adds `vote`, which is 1 or -1, to a bank's sum. `inputs` number the candidate bits."""

    bank: int
    vote: int
    inputs: Ints
    table: int


class Style(NamedTuple):
    """How a descent goes. Validation rows choose among a few of these."""

    #: Whether a table must be an AND.
    ands: bool
    #: What one vote is worth in log-odds. A regressor's descent needs neither this nor the margin.
    worth: float
    #: The log-odds by which the right class should lead.
    margin: float
    #: The whole numbers into which a row's greatest gain is cut. A small one lets each visit see only a few rows.
    resolution: float = 32
    #: How many of a table's inputs a visit considers replacing.
    tries: int = 6


class Rows(NamedTuple):
    """What a descent learns from."""

    bits: PackedBits
    #: Class numbers, or a regressor's targets in votes.
    targets: NDArray[np.int32] | NDArray[np.float64]
    #: From 0 to 1.
    weights: NDArray[np.float64]
    #: For each moved copy and each candidate bit, the bit of the row that lands there. The first copy is not moved.
    sources: Ints


class _Share:
    """The rows that one thread works on."""

    def __init__(self, rows: Rows, part: slice, head: Head) -> None:
        packed = rows.bits.packed[part]
        padding = (0, -len(packed) % _BLOCK)
        weights = np.pad(np.ceil(rows.weights[part] * _ONE), padding).astype(np.int32)
        self.kernel = native.descent_kernel(packed, rows.sources, weights, part.start, head.n_outputs)
        self.targets = np.pad(rows.targets[part], padding)

    def aim(self, head: Head, bank: int, style: Style) -> None:
        margin = round(_PER_VOTE * style.margin / style.worth)
        if isinstance(head, ArgmaxHead):
            self.kernel.aim_at_rivals(bank, self.targets.astype(np.int32), margin, _softening(style.worth))
        elif isinstance(head, LevelHead):
            self.kernel.aim(np.zeros(len(self.targets), np.int32), np.rint(-_PER_VOTE * self.targets).astype(np.int32))
        else:  # The half gives a sum of 0 to class 1.
            offsets = _PER_VOTE // 2 + np.where(self.targets, -margin, margin)
            self.kernel.aim(self.targets.astype(np.int32), offsets.astype(np.int32))


@functools.cache
def _softening(worth: float) -> Ints:
    """By how much the soft maximum of two standings exceeds the larger, at each distance."""
    unit = worth / _PER_VOTE
    return np.rint(np.logaddexp(0, -unit * _STANDINGS[_STANDINGS >= 0]) / unit).astype(np.int32)


def _costs(head: Head, style: Style) -> Ints:
    """What one more vote adds to the loss of a row that does not want it, at each standing."""
    if isinstance(head, LevelHead):
        shares = ((_STANDINGS / _PER_VOTE + 0.5) / max(1, head.levels / 4)).clip(-2, 2)
    else:
        odds = _STANDINGS * (style.worth / _PER_VOTE)
        shares = (np.logaddexp(0, odds + style.worth) - np.logaddexp(0, odds)) / style.worth
    return np.rint(shares * style.resolution * _ONE).astype(np.int32)


def descend(nodes: list[Node], rows: Rows, head: Head, style: Style, seed: int, threads: int) -> Iterator[None]:
    """Improve `nodes` in place for ever, and pause after each sweep over them all."""
    count = len(rows.bits) * len(rows.sources)
    if count > MAX_ROWS:
        raise InputError(f"these are {count:,} rows with their moved copies; a budget of LUTs takes {MAX_ROWS:,}")
    size = -(-len(rows.bits) // max(1, min(threads, count // _ROWS_A_THREAD)))
    first, *others = (_Share(rows, slice(at, at + size), head) for at in range(0, len(rows.bits), size))
    costs, prize, generator = _costs(head, style), round(style.resolution * _ONE), np.random.RandomState(seed)
    banks = [[node for node in nodes if node.bank == bank] for bank in range(head.n_outputs)]

    def put_back(share: _Share, *these: Node) -> None:
        for node in these:
            share.kernel.cast(node.bank, node.inputs, node.table, node.vote)

    def visit(share: _Share, node: Node, before: Node | None, draw: int) -> None:
        if before:
            put_back(share, before)
        else:
            share.aim(head, node.bank, style)
        share.kernel.cast(node.bank, node.inputs, node.table, -node.vote)
        share.kernel.tally(node.bank, node.inputs, node.vote, costs, prize, draw)

    with ThreadPoolExecutor(max(1, len(others))) as pool:

        def on_each(work: Callable[..., None], *arguments: object) -> None:
            started = [pool.submit(work, share, *arguments) for share in others]
            work(first, *arguments)
            for one in started:
                one.result()

        on_each(put_back, *nodes)
        while True:
            for members in filter(None, banks):
                draws = generator.randint(1 << 63, size=len(members), dtype=np.int64).tolist()
                for before, node, draw in zip([None, *members], members, draws, strict=False):
                    on_each(visit, node, before, draw)
                    for share in others:
                        first.kernel.take_tally_of(share.kernel)
                    node.table = first.kernel.choose(node.inputs, style.ands, style.tries, draw >> 20 & 0xFFFFFFFF)
                on_each(put_back, members[-1])
            yield
