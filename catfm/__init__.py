"""Take pictures apart into content and style, and put them back together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catfm.errors import CatfmError
from catfm.plugins import allow_code

if TYPE_CHECKING:
    from catfm.actions import Studio
    from catfm.actions.results import Frames, Parts, Result
    from catfm.collection import Collection
    from catfm.library.looking import audit, find, group, index, relations, score
    from catfm.library.making import compare, decode, interpolate, matrix, merge, redo, separate
    from catfm.library.session import unload
    from catfm.library.style_encoder import StyleEncoder
    from catfm.model import Model
    from catfm.model.loading import load
    from catfm.requests.options import Options

__version__ = "0.1.0"

# Deferred, so that `import catfm` and `catfm --help` do not wait for torch.
_HOMES = {
    "Collection": "collection",
    "Model": "model",
    "Options": "requests.options",
    "Studio": "actions",
    "StyleEncoder": "library.style_encoder",
    "load": "model.loading",
    "unload": "library.session",
    **dict.fromkeys(("Frames", "Parts", "Result"), "actions.results"),
    **dict.fromkeys(
        ("compare", "decode", "interpolate", "matrix", "merge", "redo", "separate"), "library.making"
    ),
    **dict.fromkeys(("audit", "find", "group", "index", "relations", "score"), "library.looking"),
}
__all__ = ["CatfmError", "allow_code", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catfm' has no attribute {name!r}")
    return getattr(import_module(f"catfm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
