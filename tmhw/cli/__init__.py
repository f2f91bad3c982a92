"""The `tmhw` command. It parses, calls the library and prints; the heavy imports wait until a command runs."""

from __future__ import annotations

import importlib
import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from tmhw._util.signals import unwind_on_signals
from tmhw.cli.parser import COMMANDS, parse
from tmhw.errors import ToolError, require


def main(argv: Sequence[str] | None = None) -> int:
    """0 if all went well, 1 if a check failed, 2 if the input or a tool was at fault."""
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        module = COMMANDS[args.command].module
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"tmhw: warning: {message}", file=sys.stderr)
            if module == "hardware":
                require("hw", "amaranth")
            outcome = getattr(importlib.import_module(f"{__name__}.{module}"), args.command)(args)
        text, encoding = (
            json.dumps(outcome.report, indent=2) if args.json else outcome.text,
            sys.stdout.encoding or "utf-8",
        )
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        return int(outcome.failed)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would complain again as it exits
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        print("tmhw: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except OSError as error:
        path = error.filename2 or error.filename  # A copy that fails names its source first.
        message = f"{path}: {error.strerror}" if path else str(error)
    except MemoryError:
        message = "out of memory"
    except (ValueError, ToolError) as error:  # InputError, and scikit-learn's own checks
        message = str(error)
    print(f"tmhw: error: {message}", file=sys.stderr)
    return 2


def run() -> None:
    """The program. A kill or a hang-up unwinds like Ctrl-C, so that simulators stop and partial files go."""
    unwind_on_signals()
    sys.exit(main())
