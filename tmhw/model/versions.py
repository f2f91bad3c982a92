"""The versions of the model file, and which of them a model needs.

A model is written in the oldest version that can hold it, so that an older tmhw opens every model that it could run.
For that, a field that is newer than version 1 is left out while it has its default value. Such a default must
therefore mean "as in version 1", and may never change.
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping

from tmhw._util.json_values import JsonObject

FORMAT_VERSION = 2

_KINDS_OF_VERSION_1 = ("classifier", "frozen", "bandit")
#: The fields that version 1 has in the metadata itself, and in each section of it that holds parameters.
_FIELDS_OF_VERSION_1 = {
    "metadata": (
        "format version kind config seed parameters booleanizer classes origin rule_in_force passes "
        "validation_scores voter settings"
    ),
    "config": (
        "n_features n_classes n_clauses T s state_bits weighted boost_true_positive weight_bits min_weight "
        "max_literals bank_per_class draw_bits lfsr_degree sum_clamp"
    ),
    "voter": ("n_features sum_clamp shape"),
    "parameters": (
        "T bank_per_class booleanizer boost_true_positive clause_drop epochs init max_literals min_weight "
        "n_clauses n_jobs random_state s state_bits verbose weight_bits weighted"
    ),
    "rule_in_force": (
        "T s boost_true_positive max_literals min_weight n_clauses state_bits weighted weight_bits bank_per_class"
    ),
    "settings": (
        "n_arms policy epsilon replays history refit epochs n_clauses T s state_bits boost_true_positive random_state"
    ),
}


def needed_version(kind: str, metadata: Mapping[str, object]) -> int:
    """The oldest version that has this kind of file and all of these fields."""
    for section, known in _FIELDS_OF_VERSION_1.items():
        fields = metadata if section == "metadata" else metadata.get(section)
        if isinstance(fields, Mapping) and not set(fields) <= set(known.split()):
            return FORMAT_VERSION
    return 1 if kind in _KINDS_OF_VERSION_1 else FORMAT_VERSION


def new_defaults(section: str, owner: type) -> JsonObject:
    """The default of each parameter of the class `owner` that version 1 does not have in this section."""
    known = _FIELDS_OF_VERSION_1[section].split()
    parameters = inspect.signature(owner).parameters
    return {name: parameter.default for name, parameter in parameters.items() if name not in known}


def without_new_defaults(section: str, owner: type, fields: JsonObject) -> JsonObject:
    """A section as it is stored. Its `fields` are parameters of the class `owner`, as plain JSON values."""
    defaults = new_defaults(section, owner)
    return {name: value for name, value in fields.items() if name not in defaults or value != defaults[name]}
