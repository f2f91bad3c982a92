"""How a model with a filter bank gets a microphone on a board, or why it cannot."""

from __future__ import annotations

import dataclasses

from tmhw.answers.classes import Classes
from tmhw.errors import InputError
from tmhw.flow.board.description import Board
from tmhw.flow.cores.base import Core
from tmhw.flow.synth.memories import mapping_of
from tmhw.hw.board.listener import BYTE, Hearing
from tmhw.hw.lib.logic import index_bits
from tmhw.hw.sound import ear, features, filters
from tmhw.hw.sound.microphone import CLOCKS_A_SAMPLE
from tmhw.model.bands import Framing

#: The logic that the microphone, the filter bank and the listener take.
LUTS = 1300
#: The microphone's clock is a whole fraction of the board's. Its rate may be off by this share, half a semitone.
_RATE_TOLERANCE = 0.03
_MOST_KEPT = 100


def microphone_rate(framing: Framing, clock_mhz: float) -> float:
    return clock_mhz * 1e6 / CLOCKS_A_SAMPLE / _cycles_a_clock(framing, clock_mhz)


def _cycles_a_clock(framing: Framing, clock_mhz: float) -> int:
    return max(-(-filters.CYCLES_A_SAMPLE // CLOCKS_A_SAMPLE), round(clock_mhz * 1e6 / CLOCKS_A_SAMPLE / framing.rate))


def hearing_of(board: Board, core: Core, clock_mhz: float) -> Hearing | None:
    """It keeps as many labelled events as the block RAM that is left will hold. A model of tables gets None."""
    if (front_end := core.trained.front_end) is None:
        return None
    framing, answers = front_end.framing, core.trained.answers
    label_bits = index_bits(core.voter.n_classes) if isinstance(answers, Classes) else 0
    hearing = Hearing(framing, _cycles_a_clock(framing, clock_mhz), core.voter.window is not None, label_bits)
    if obstacle := _in_the_design(board, core, hearing):
        raise InputError(f"{obstacle}. tmhw verilog gives this model's core without a microphone")
    if obstacle := _in_the_timing(core, hearing, clock_mhz):
        raise InputError(f"at {clock_mhz:g} MHz, {obstacle}")
    for capacity in range(_MOST_KEPT * bool(label_bits), -1, -1):
        hearing = dataclasses.replace(hearing, capacity=capacity)
        if mapping_of([*core.memories, *ear.MEMORIES, hearing.memory], core.part).blocks <= core.part.brams:
            break
    return hearing


def _in_the_design(board: Board, core: Core, hearing: Hearing) -> str | None:
    if not board.has_microphone:
        return "this board's description has no pins for a microphone"
    if core.encoding.n_bits != hearing.rows * hearing.row_bits:
        return "a board has one microphone, and this model has several channels"
    if not core.longest_packet or core.raw:
        return "a microphone needs a core that learns, with no --raw"
    if hearing.label_bits > BYTE:
        return f"a board that hears tells at most {1 << BYTE} classes apart"
    if not hearing.label_bits and not board.has_flash:
        return "a detector that hears needs a board with a flash"
    return None


def _in_the_timing(core: Core, hearing: Hearing, clock_mhz: float) -> str | None:
    framing, rate = hearing.framing, microphone_rate(hearing.framing, clock_mhz)
    sample, describing = hearing.cycles_a_clock * CLOCKS_A_SAMPLE, features.cycles_for_a_sample(framing)
    if abs(rate / framing.rate - 1) > _RATE_TOLERANCE:
        return f"a microphone cannot give {framing.rate:,} samples a second; train the model with --rate {round(rate)}"
    if describing > (framing.frame_samples - 1) * sample:
        return f"a frame of {framing.frame_samples} samples is too short for the circuit"
    work = describing + max(core.usual_cycles["predictions"], 0 if hearing.label_bits else core.cycles_per_step)
    if work > (time := framing.shortest_gap * framing.frame_samples * sample):
        return f"this model cannot keep up: it takes about {work:,} cycles, and has {time:,}. Give it fewer clauses"
    return None
