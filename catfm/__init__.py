"""Take pictures apart into content and style, and put them back together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catfm.errors import CatfmError

if TYPE_CHECKING:
    from catfm.collection import Collection
    from catfm.loading import load
    from catfm.model import Model
    from catfm.options import Options
    from catfm.studio import Studio

__version__ = "0.1.0"
__all__ = ["CatfmError", "Collection", "Model", "Options", "Studio", "load"]

# Deferred, so that `import catfm` and `catfm --help` do not wait for torch.
_HOMES = {
    "Collection": "collection",
    "Model": "model",
    "Options": "options",
    "Studio": "studio",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catfm' has no attribute {name!r}")
    return getattr(import_module(f"catfm.{_HOMES[name]}"), name)
