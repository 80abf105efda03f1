"""Brings what earlier releases stored to today's form. No other module knows of earlier formats."""

from typing import Any


def upgraded_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a result's record as version 8 has it.

    Until then, the action said which input lay where, and every record had the settings of all actions. Version 1 had
    no checksums, and a folder's was of its files' paths, which are not worth finding it by.
    """
    if stored["format_version"] >= 8:
        return stored
    action, names, result = stored["action"], stored.get("inputs", []), stored.get("result", {})
    carried, contents = int(stored.get("carries_content", False)), stored.get("contents", 1)
    places = {
        "merge": ["content", *["styles"] * (len(names) - 1)],
        "separate": ["pictures"],
        "interpolate": ["stops"] * (len(names) - carried) + ["content"] * carried,
        "compare": ["content", "style"],
        "matrix": ["contents"] * contents + ["styles"] * (len(names) - contents),
        "decode": [],
    }
    checksums = [each if len(each) > 16 else "" for each in stored.get("checksums", ())] or [""] * len(names)
    models = [stored["model"], *stored.get("other_models", ())]
    if "seed" not in result and not result.get("unfinished") and action not in ("merge", "separate"):
        result = result | {"figure": {"inputs": True, "captions": True}}
    ignored = ["keep_colours"] * (action == "separate")  # Today, each of these would be refused.
    ignored += ["layout_strength"] * (not stored["options"].get("keep_layout") and not stored.get("mask"))
    return stored | {
        "options": {name: value for name, value in stored["options"].items() if name not in ignored},
        "inputs": names,
        "places": places[action],
        "checksums": checksums,
        "model": next((name for name in models if name != "none"), "none"),
        "models": models,
        "grid": stored.get("grid") or None,
        "result": result
        | {"earlier_painter": stored["format_version"] < 7 and result.get("decoder") != "unclip"},
    }


# Checkpoints and finished ablations are filed under the options that differ from these, which were the first defaults.
_FIRST_RECIPE = {
    **{
        "encoder": "",
        "prompt_rounds": 20,
        "prompt_shaping": 0,
        "method": "catfm",
        "seed": 0,
        "start": "linear",
    },
    **{"ridge": 0.5, "content_loss": "infonce", "style_loss": "multi-similarity", "miners": True},
    **{
        "endpoints": "both",
        "contrastive_weight": 0.5,
        "flow_weight": 1,
        "hard_negatives": 0,
        "straighten": 0,
    },
    **{"ends": 0, "grouped": False, "steps": 1000, "batch": 384, "learning_rate": 1e-4, "weight_decay": 0},
    **{
        "schedule": "cosine",
        "validation": 0.02,
        "log_every": 25,
        "hold_out": "rows",
        "subject_temperature": 1,
    },
    **{"style_temperature": 1, "subject_gain": 1, "content_rest": 0, "style_rest": 0},
    "merge_weights": (0, 0, 1, 0, 0, 1),
}


def changed_since_first_recipe(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the options by which a training run is known. They do not depend on today's defaults."""
    return {
        name: value
        for name, value in settings.items()
        if name not in ("data", "test", "checkpoint_every") and value != _FIRST_RECIPE.get(name)
    }
