"""The whole compact learner."""

from __future__ import annotations

import functools
import operator

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring

from tmhw.data.raw import RawInput
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.protocol import WORD, Error
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.register_file import RegisterFile
from tmhw.hw.bus.regmap import Register
from tmhw.hw.compact.dice import Dice
from tmhw.hw.compact.matcher import Matcher
from tmhw.hw.compact.port import PacketPort
from tmhw.hw.compact.seeker import Seeker
from tmhw.hw.compact.stepper import Stepper
from tmhw.hw.compact.store import Store
from tmhw.hw.compact.teacher import Teacher
from tmhw.hw.compact.unfolder import Thresholder, Unfolder
from tmhw.hw.compact.watcher import Watcher
from tmhw.hw.learning.guard import Guard
from tmhw.hw.learning.status import connect_images, connect_status
from tmhw.hw.lib.logic import stage, transfers


class CompactCircuit(CoreCircuit):
    """A Tsetlin Machine that learns on the chip, in as little logic as will do. One block works at a time.

    The port carries out each packet that the receiver has checked. For a sample, the stepper has the matcher evaluate
    clauses, and the teacher give them feedback with the draws of the dice. All reach the model through the store.
    """

    def __init__(
        self, receiver: Receiver, port: PacketPort, guard: Guard, registers: list[Register], raw: RawInput | None
    ) -> None:
        self.receiver, self.port, self.guard, self.register_map, self.raw = receiver, port, guard, registers, raw
        super().__init__(WORD, WORD, True, port.fingerprint is not None, not port.layout.config.head.adds_votes)

    def circuit(self) -> Module:
        m = Module()
        receiver, port, guard = m.submodules.receiver, m.submodules.port, m.submodules.guard = (
            self.receiver,
            self.port,
            self.guard,
        )
        m.submodules.register_file = registers = RegisterFile(self.register_map)
        wiring.connect(m, wiring.flipped(self.requests), receiver.requests)
        wiring.connect(m, wiring.flipped(self.registers), registers.access)
        wiring.connect(m, receiver.words, port.words)
        stepper = self._add_learner(m, registers)
        self._gather_replies(m)

        stepped = transfers(port.step) & (stepper.learns if self.with_alarm else port.step.p.learns)
        m.d.comb += [
            port.awake.eq(guard.awake),
            port.freeze.eq(registers.freeze),
            port.margin.eq(registers.margin),
            port.threshold.eq(registers.threshold),
            guard.edited.eq(port.edits),
            guard.trained.eq(stepped),
        ]
        refused = (transfers(port.results) & ~guard.answers) | (stepped & guard.damaged)
        errors = Mux(refused, int(Error.NO_MODEL), 0) | Mux(port.failed, int(Error.MODEL), 0)
        connect_status(
            m, self, registers, guard, receiver, Cat(port.busy | ~receiver.empty, port.clearing), errors, stepped
        )
        if self.with_images:
            connect_images(m, self, registers, guard, receiver, port)
            m.d.comb += guard.spoilt.eq(port.spoilt | (receiver.refused_image & ~port.busy))
        if self.with_alarm:
            self._add_watcher(m, registers, stepper)
        return m

    def _add_watcher(self, m: Module, registers: RegisterFile, seeker: Stepper) -> None:
        m.submodules.watcher = watcher = Watcher(self.port.layout)
        wiring.connect(m, seeker.scores, watcher.scores)
        settings = ("learn_samples", "level_samples", "level_rank", "pace", "margin")
        m.d.comb += [
            seeker.watched.eq(watcher.verdict),
            *(getattr(watcher, name).eq(getattr(registers, name)) for name in settings),
            registers.phase.eq(watcher.phase),
            registers.score.eq(watcher.score),
            watcher.has_been_given.eq(self.port.edits),
            watcher.is_damaged.eq(self.guard.damaged),
            self.alarm.eq(watcher.alarm),
        ]
        with m.If(watcher.new_level.valid):
            m.d.comb += [registers.load_margin.valid.eq(1), registers.load_margin.payload.eq(watcher.new_level.payload)]
        # A blank core that is about to learn a sample of WATCH answers it, with "not yet".
        with m.If(seeker.scores.valid & seeker.scores.p.may_learn):
            m.d.comb += self.guard.trained.eq(1)

    def _add_learner(self, m: Module, registers: RegisterFile) -> Stepper:
        port, layout = self.port, self.port.layout
        m.submodules.unfolder = unfolder = Unfolder(layout)
        m.submodules.store = store = Store(layout)
        m.submodules.stepper = stepper = (Seeker if self.with_alarm else Stepper)(layout)
        m.submodules.matcher = matcher = Matcher(layout)
        m.submodules.teacher = teacher = Teacher(layout)
        m.submodules.dice = dice = Dice(layout)
        bits = port.bits
        if self.raw:
            m.submodules.thresholder = thresholder = Thresholder(self.raw, layout)
            wiring.connect(m, port.codes, thresholder.codes)
            bits = thresholder.bits
        wiring.connect(m, unfolder.writes, matcher.sample)
        wiring.connect(m, port.step, stepper.step)
        wiring.connect(m, stepper.results, port.results)

        users, askers = (port, stepper, matcher, teacher, dice), (stepper, teacher)
        m.d.comb += [
            unfolder.bits.eq(bits),
            port.complete.eq(unfolder.complete),
            store.commands.eq(functools.reduce(operator.or_, (user.commands.as_value() for user in users))),
            *(user.at.eq(store.at) for user in users),
            *(user.found.eq(store.found) for user in (port, *askers)),
            store.new_state.eq(Mux(teacher.busy, teacher.new_state, port.new_state)),
            store.new_weight.eq(Mux(teacher.busy, teacher.new_weight, port.new_weight)),
            store.new_dropped.eq(port.new_dropped),
            matcher.includes.eq(store.found.includes),
            matcher.task.eq(stepper.task | teacher.task),
            matcher.wanted.eq(dice.scaled),
            dice.stream_bit.eq(store.found.stream_bit),
            dice.transfer.eq(stepper.transfer),
            dice.threshold.eq(registers.threshold),
            dice.scaling.eq(stepper.scaling | teacher.scaling),
            dice.bound.eq(stepper.bound | teacher.bound),
            dice.next_rare.eq(teacher.next_rare),
            stepper.transferring.eq(dice.busy),
            stepper.teaching.eq(teacher.busy),
            teacher.start.eq(stepper.teach),
            teacher.lessons.eq(stepper.lessons),
            teacher.fires.eq(stepper.fires),
            teacher.literal.eq(matcher.literal),
            teacher.rare.eq(dice.rare),
        ]
        for asker in askers:
            m.d.comb += [
                asker.done.eq(matcher.done),
                asker.verdict.eq(matcher.verdict),
                asker.margin.eq(registers.margin),
            ]
            m.d.comb += [asker.scaled.eq(dice.scaled), asker.scaled_valid.eq(dice.scaled_valid)]
        return stepper

    def _gather_replies(self, m: Module) -> None:
        """Shift the port's bits, through the guard, into the register that the host reads."""
        bits, replies = self.port.reply, self.replies
        m.d.comb += [self.guard.unguarded.valid.eq(bits.valid), self.guard.unguarded.payload.eq(bits.p.value)]
        m.d.comb += self.port.reply_room.eq(~replies.valid)
        ends_word, ends_reply = stage(m, "ends_word", bits.p.ends_word), stage(m, "ends_reply", bits.p.ends_reply)
        with m.If(stage(m, "bit_arrives", bits.valid, reset=True) & ~replies.valid):
            m.d.sync += replies.p.data.eq(Cat(replies.p.data[1:], self.guard.guarded))
            m.d.sync += [replies.p.last.eq(ends_reply), replies.valid.eq(ends_word)]
        with m.Elif(replies.ready):
            m.d.sync += replies.valid.eq(0)
