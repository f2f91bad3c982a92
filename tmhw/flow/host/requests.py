"""What a host asks of a core, as packets to send and a way to read the replies. No transport is assumed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tmhw.flow.host.packets import Packet
from tmhw.hw.bus.protocol import Op, header

Answer = TypeVar("Answer")
Other = TypeVar("Other")


class Message(NamedTuple):
    packet: Packet
    gets_reply: bool


@dataclass(frozen=True)
class Request(Generic[Answer]):
    """A host sends the messages in order, collects their replies, and passes those to `finish` for the answer."""

    messages: list[Message]
    finish: Callable[[list[Packet]], Answer]

    @property
    def reply_count(self) -> int:
        return sum(message.gets_reply for message in self.messages)

    def then(self, convert: Callable[[Answer], Other]) -> Request[Other]:
        """The same request, with its answer converted."""
        return Request(self.messages, lambda replies: convert(self.finish(replies)))


def ask(packets: Iterable[Packet], finish: Callable[[list[Packet]], Answer]) -> Request[Answer]:
    """A request in which every packet gets a reply."""
    return Request([Message(packet, True) for packet in packets], finish)


def tell(packets: Iterable[Packet]) -> Request[None]:
    """A request whose packets get no reply. A read follows them, and its reply shows that they are done."""
    messages = [Message(packet, False) for packet in packets]
    return Request([*messages, Message([header(Op.READ_STREAMS)], True)], lambda replies: None)
