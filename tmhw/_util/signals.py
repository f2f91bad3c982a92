"""Ending in good order when another process asks for it."""

from __future__ import annotations

import signal
import threading


def unwind_on_signals() -> None:
    """Let a kill or a hang-up raise KeyboardInterrupt. One that is ignored, as under nohup, stays ignored."""
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        if (
            number
            and signal.getsignal(number) == signal.SIG_DFL
            and threading.current_thread() is threading.main_thread()
        ):
            signal.signal(number, signal.default_int_handler)
