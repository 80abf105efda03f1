"""Import paths of earlier releases. Each loads the module that took its place, when it is asked for."""

import pkgutil
import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each package's modules that once lay loose in `catfm` or `training`. A renamed one is OLD>NEW.
MOVED = {
    "catfm.storage": "derived hub locations",
    "catfm.pictures": "folders hub_data labels",
    "catfm.encoders": "bulk towers",
    "catfm.flow": "baselines compact networks transformer",
    "catfm.model": "loading model_files>files scflow sources>inputs wordlists words",
    "catfm.collection": "atlas gallery indexing preparing relations",
    "catfm.decoupler": "alignment descriptions",
    "catfm.search": "descriptors scoring",
    "catfm.decoders": "options preview unclip",
    "catfm.studio": "comparing exports records restyling results",
    "catfm.setup": "deploying doctor",
    "training.datasets": "data>sources embedding grids photographs sets starter triplets",
    "training.methods": "linear losses networks objective",
    "training.running": "ablations aligning checkpoints fitting trainer",
}
# Names that an old module had, and that the one in its place lacks.
NAMES = {
    "catfm.bulk": {"ENOUGH": "catfm.encoders.bulk:DECODE_SIDE"},
    "catfm.sources": {"Sources": "catfm.model.inputs:InputCache"},
    "catfm.words": {"words_name": "catfm.model.wordlists:words_name"},
    "catfm.exports": {
        "check_target": "catfm.storage.outputs:check_target",
        "save_table": "catfm.storage.tables:save_table",
        "write_table": "catfm.storage.tables:write_table",
    },
    "catfm.results": {
        "Source": "catfm.model.inputs:EmbeddedInput",
        "Words": "catfm.model.inputs:Words",
        "Target": "catfm.decoders.targets:Target",
        "Rendering": "catfm.decoders.targets:Rendering",
    },
    "training.objective": {
        "Objective": "training.old_objective:Objective",
        "times": "training.methods.flow_matching:times",
    },
}
# Modules that are now part of another, or that lay deeper.
_MERGED = {f"catfm.decoders.{name}.decoder": "catfm.decoders._pipeline" for name in ("painter", "preview")}
_MERGED |= dict.fromkeys(("training.stylisers", "training.datasets.stylisers"), "catfm.decoders._media")
PLACES = {
    f"{package.partition('.')[0]}.{module.partition('>')[0]}": f"{package}.{module.rpartition('>')[2]}"
    for package, modules in MOVED.items()
    for module in modules.split()
}


def place_of(name: str) -> str | None:
    """Return the current import path for an old one, or None if `name` has not moved."""
    for old, new in (_MERGED | PLACES).items():
        if f"{name}.".startswith(f"{old}."):
            return new + name.removeprefix(old)
    return None


class OldPaths(MetaPathFinder, Loader):
    """An import hook that makes an old path give the same module object as the new path."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if place_of(name) else None

    def exec_module(self, module: ModuleType) -> None:
        today = import_module(str(place_of(module.__name__)))
        for name, place in NAMES.get(module.__name__, {}).items():
            setattr(today, name, pkgutil.resolve_name(place))
        sys.modules[module.__name__] = today
