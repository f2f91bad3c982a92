"""How a command's flags are declared, shown in --help, and refused where they do not apply."""

from __future__ import annotations

import argparse
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tmhw.errors import InputError

#: Turns a flag's text into its value.
Converter = Callable[[str], object]


class Only(NamedTuple):
    """When a flag applies. The `words` follow "applies only", and `holds` tests the parsed command."""

    words: str
    holds: Callable[[argparse.Namespace], object]


class Flag(NamedTuple):
    """One that is left out is None unless it has a `default`, so that the library's own default holds."""

    names: list[str]
    options: dict[str, Any]  #: The keywords of argparse's `add_argument`.
    only: Only | None = None

    @property
    def destination(self) -> str:
        """The name of its value among the parsed arguments."""
        return str(self.options.get("dest", self.names[-1].lstrip("-").replace("-", "_")))

    def needing(self, only: Only) -> Flag:
        return self._replace(only=only)

    def listed(self) -> Flag:
        """The same flag, taking a list of values."""
        changed = {"type": list_of(self.options["type"]), "metavar": f"{self.options['metavar']},..."}
        return self._replace(options=self.options | changed)


class Section(NamedTuple):
    title: str
    flags: Sequence[Flag]
    only: Only | None = None


class Command(NamedTuple):
    module: str  #: The module of this package that has a function of the command's name.
    usage: str
    summary: str
    everyday: Sequence[Flag]
    sections: Sequence[Section] = ()

    def add_to(self, parser: argparse.ArgumentParser) -> None:
        for title, flags, only in [Section("everyday use", self.everyday), *self.sections]:
            group = parser.add_argument_group(f"{title} (only {only.words})" if only else title)
            for one in flags:
                condition = f"; only {one.only.words}" if one.only else ""
                group.add_argument(*one.names, **one.options | {"help": one.options["help"] + condition})

    def refuse_what_does_not_apply(self, args: argparse.Namespace, words: Sequence[str]) -> None:
        typed = [word for word in itertools.takewhile("--".__ne__, words) if word.startswith("-")]
        given = {word.partition("=")[0] if word.startswith("--") else word[:2] for word in typed}
        for section in [Section("", self.everyday), *self.sections]:
            for one in section.flags:
                spellings = given.intersection([*one.names, f"--no{one.names[-1][1:]}"])
                for name, only in itertools.product(spellings, filter(None, (section.only, one.only))):
                    if not only.holds(args):
                        raise InputError(f"{name} does not apply here: it is for use only {only.words}")


def flag(usage: str, help: str, type: Converter = str, **options: object) -> Flag:
    """A flag that takes a value, from a usage such as "-o --output MODEL", or an argument such as "DATA"."""
    *names, metavar = usage.split()
    return Flag(names or [metavar.lower()], {"metavar": metavar, "help": help, "type": type, **options})


def choice(name: str, choices: str, help: str, **options: object) -> Flag:
    return Flag([name], {"choices": choices.split(), "help": help, **options})


def switch(name: str, help: str, **options: object) -> Flag:
    return Flag([name], {"action": "store_true", "default": None, "help": help, **options})


def toggle(name: str, help: str, **options: object) -> Flag:
    """A switch that also has a form with --no."""
    return Flag([name], {"action": argparse.BooleanOptionalAction, "help": help, **options})


def with_flag(name: str) -> Only:
    return Only(f"with {name}", lambda args: getattr(args, name[2:].replace("-", "_")) is not None)


def list_of(kind: Converter) -> Converter:
    def comma_separated_list(text: str) -> list[object]:
        return [None if item.strip().lower() == "none" else kind(item.strip()) for item in text.split(",")]

    return comma_separated_list


def separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(character) != 1 or character in '"\r\n\0':
        raise argparse.ArgumentTypeError("it must be one character, or tab or space")
    return character


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"it must be a whole number, 0 or more; got {text!r}")
    return int(text)


def window(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in re.split("[xX,\N{MULTIPLICATION SIGN}]", text)]
    if len(sizes) > 2 or not all(size.isdecimal() and len(size) < 8 for size in sizes):
        raise argparse.ArgumentTypeError(f"it must be like 10x10 for images, or like 4 for signals; got {text!r}")
    return tuple(map(int, sizes))


def seconds(text: str) -> float:
    if not 0 < float(text) <= 1e6:
        raise argparse.ArgumentTypeError(f"it must be above 0 and at most 1000000; got {text!r}")
    return float(text)
