"""From the metadata of an older model file to that of the current format, which is the only one that is read.

Versions 1 and 2 leave a field out while it has a certain value. Those values are written out here, and are never
taken from a constructor, so that a new default cannot change what an old file means.
"""

from __future__ import annotations

from tmhw._util.json_values import JsonObject
from tmhw.data.values import whole_scale

FORMAT_VERSION = 3

_FITTING = {"early_stopping": False, "validation_fraction": 0.1, "n_iter_no_change": 10, "calibrate": False}
_NO_WINDOW = {"window": None, "dilation": 1, "positions": True}
_RULE: JsonObject = {"classifier": {"tolerance": None, "coalesced": False}, "regressor": {"tolerance": None}}
_PARAMETERS: JsonObject = {
    "classifier": {"class_weight": None, "reject": None, **_NO_WINDOW},
    "regressor": {"target_range": None},
}
_PLAIN_CSV: JsonObject = {"separator": ",", "encoding": None, "decimal": None, "missing": [], "keep_case": False}
_BLANK_TREND = {"rate": 1 << 30, "rewards": 0, "misses": 0, "shortfall": 0, "restarts": 0}


def upgraded(metadata: JsonObject) -> JsonObject:
    """The same model in the current format. No array has changed between the formats."""
    if metadata["version"] == FORMAT_VERSION:
        return metadata
    new: JsonObject = metadata | {"version": FORMAT_VERSION}
    if new["kind"] != "bandit":
        new["front_end"] = None
    kind = new["kind"] = "classifier" if new["kind"] == "frozen" else new["kind"]

    if "config" in new:
        config = new["config"] = {"tolerance": None, "coalesced": False, "window": None} | new["config"]
        count, sum_clamp = config.pop("n_classes"), config.pop("sum_clamp")
        banks = count if config.pop("bank_per_class") else 1
        config["head"] = _head(banks, sum_clamp, count if config.pop("regression", False) else None)
    if "voter" in new:
        voter = new["voter"] = {"tolerance": None, "window": None} | new["voter"]
        voter["head"] = _head(voter["shape"][0], voter.pop("sum_clamp"), voter.pop("levels", None))
    if booleanizer := new["booleanizer"]:
        booleanizer["encoding"] = {"shape": None, "channels": [], "source_shape": None} | booleanizer["encoding"]
        for column in booleanizer["encoding"]["columns"]:  # The middle thresholds stand nearest to the median.
            column["typical"] = 0 if column["missing"] else len(column["thresholds"]) // 2
            column["scale"] = whole_scale(column["thresholds"])  # They are values of the training data.

    segments = new.pop("segmenting", None) or {"groups": [], "group_names": None}
    groups = {name: segments.pop(name) for name in ("groups", "group_names")}
    habits = _PLAIN_CSV | new.pop("habits", {})
    if origin := new.setdefault("origin", None):
        about_names = {"clock": None, "clock_name": None, "has_names": bool(origin["label_name"])}
        new["origin"] = origin | groups | {"habits": habits} | about_names

    if kind == "bandit":
        new["settings"] = {"patience": 0, "reward_range": [0.0, 1.0]} | new["settings"]
        trend = new["trend"] = new.get("trend", _BLANK_TREND) | {"tally": 0, "phase": 0, "false_alarms": 0}
        trend["restarts"] %= 1 << 16
        about_logs = {"offers": {}, "log_columns": [], "explores_for_a_log": not new["settings"]["epsilon"]}
        return {"arms": new["settings"]["n_arms"], "retired_arms": []} | about_logs | new
    if kind in _RULE:
        new["parameters"] = _FITTING | _RULE[kind] | _PARAMETERS[kind] | new["parameters"]
        new["rule_in_force"] = _RULE[kind] | new["rule_in_force"]
        new["answers"] = new.pop("classes" if "classes" in new else "target")
        new["answers"].pop("steps", None)  # The head has the number of levels.
    scale = new.get("log_odds_per_vote")
    return {"segmenting": segments or None} | new | {"log_odds_per_vote": scale and [scale]}


def _head(banks: int, sum_clamp: int | None, levels: int | None) -> JsonObject:
    if levels is not None:
        return {"name": "level", "levels": levels}
    head: JsonObject = {"name": "sign"} if banks == 1 else {"name": "argmax", "classes": banks, "sum_clamp": sum_clamp}
    return head | {"least_lead": 0}
