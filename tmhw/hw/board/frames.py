"""How a board and its host talk on a serial line. The circuit and the Python handle both read this file.

The line is 8N1. Everything travels in frames of five bytes: a mark, and then a word with its lowest byte first. A break
on the line drops a frame that was left unfinished. There is no flow control, so a host waits for each reply.
"""

from __future__ import annotations

import enum
import struct

BAUD = 1_000_000
FRAME = struct.Struct("<BI")
MAX_PASSES = 255


class Mark(enum.IntEnum):
    """The top two bits tell a host's frames apart. The board answers each that is no part of a packet with ANSWER."""

    PING = 0x00
    SAVE = 0x01  #: Store the core's model in the flash.
    RESET = 0x02  #: This one gets no answer.
    # These four are for a board with a microphone. Any other command, and any packet, stops its listening.
    LISTEN = 0x04
    RECORD = 0x08  #: Listen, and keep the next event as one of the class that the word numbers.
    LEARN = 0x10  #: Train on the kept events, as many times as the word says.
    FORGET = 0x20  #: Drop the kept events.
    WRITE = 0x40  #: Plus a register's index.
    EVENT = 0x80  #: From the board: an event's span, and then, plus 1, the core's decision.
    PACKET = 0xA0  #: Plus 1 for a packet's last word. This goes both ways.
    READ = 0xC0  #: Plus a register's index.
    ANSWER = 0xE0  #: Plus 1 if it succeeded.
