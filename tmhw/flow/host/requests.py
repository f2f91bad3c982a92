"""What a host asks of a core, as packets to send and a way to read the replies. No transport is assumed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tmhw.errors import NoModelError
from tmhw.flow.host.packets import Packet
from tmhw.hw.bus.protocol import NO_ANSWER, Op, header

Answer = TypeVar("Answer")
Other = TypeVar("Other")


class Message(NamedTuple):
    packet: Packet
    gets_reply: bool


@dataclass(frozen=True)
class Request(Generic[Answer]):
    """A host sends the messages in order, collects their replies, and passes those to `answer`."""

    messages: list[Message]
    finish: Callable[[list[Packet]], Answer]
    #: Whether it fails on a core that has no model.
    needs_model: bool = False

    @property
    def reply_count(self) -> int:
        return sum(message.gets_reply for message in self.messages)

    def answer(self, replies: list[Packet]) -> Answer:
        if self.needs_model and any(set(reply) == {NO_ANSWER} for reply in replies):
            raise NoModelError(
                "the core has no model: it is blank and untrained, or its last image was cut short, corrupted or "
                "made for another core. Give it a sound one with load_image"
            )
        return self.finish(replies)

    def then(self, convert: Callable[[Answer], Other]) -> Request[Other]:
        """The same request, with its answer converted."""
        return Request(self.messages, lambda replies: convert(self.finish(replies)), self.needs_model)


def ask(
    packets: Iterable[Packet], finish: Callable[[list[Packet]], Answer], needs_model: bool = True
) -> Request[Answer]:
    """A request in which every packet gets a reply."""
    return Request([Message(packet, True) for packet in packets], finish, needs_model)


def tell(packets: Iterable[Packet], needs_model: bool = True) -> Request[None]:
    """A request whose packets get no reply. A read follows them, and its reply shows that they are done."""
    messages = [Message(packet, False) for packet in packets]
    return Request(
        [*messages, Message([header(Op.READ_STREAMS)], True)], lambda replies: None, needs_model and bool(messages)
    )
