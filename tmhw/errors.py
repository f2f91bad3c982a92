"""The failures that are the user's to mend."""

from __future__ import annotations

import importlib.util


class InputError(ValueError):
    """A file, an array or a parameter that cannot be used."""


class FrozenModelError(InputError, AttributeError):
    """Automata were asked of a model that has none. Being an AttributeError too lets `hasattr` work."""

    def __str__(self) -> str:
        return (
            "this model cannot be trained on: it is shrunk, or imported as only clauses and weights, with "
            "no automata. It can classify, and become a frozen core (--core frozen)"
        )


class ToolError(RuntimeError):
    """An outside program that is missing, failed or ran out of time."""


class NoModelError(ToolError):
    """A core was asked for an answer, or for its model, while it had none."""


def require(extra: str, *modules: str) -> None:
    """Stop with the command that installs an optional module, if one is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ToolError(f"this needs {module}, which is not installed. {install_hint(extra)}")


def install_hint(extra: str) -> str:
    return f'In a clone of tmhw, run: pip install ".[{extra}]"'


class BudgetError(InputError):
    """No model at all fits in so few LUTs."""
