"""Imports a researcher's own classes, named as `module:Class`, but only those that the user has allowed."""

import importlib
import os
import re
import sys
from typing import Any

from catfm.errors import CatfmError, failing

NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")
_allowed: set[str] = set()


def is_code(name: object) -> bool:
    """Return whether `name` has the form `module:Class`."""
    return isinstance(name, str) and bool(NAME.fullmatch(name))


def allow_code(*names: str) -> None:
    """Let models and recipes import these classes, for the rest of this process."""
    for name in names:
        if not is_code(name):
            raise CatfmError(f"Name a class as module:Class, not as {name!r}.")
        _allowed.add(name)


def imported(name: str, base: type = object) -> Any:
    """Import and return an allowed subclass of `base`. Its module may be installed, or lie in the current folder."""
    if name not in _allowed:
        raise CatfmError(
            f"This would import the code {name}. If you trust it, add --allow-code {name}, "
            f'or call catfm.allow_code("{name}").'
        )
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # Last, so that it hides no installed package.
    module, _, attribute = name.partition(":")
    with failing(f"Could not import {name}", "Install it, or run this in its folder."):
        found = getattr(importlib.import_module(module), attribute)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise CatfmError(f"{name} must be a {'class' if base is object else f'subclass of {base.__name__}'}.")
    return found


def built(name: str, base: type = object, /, **arguments: Any) -> Any:
    """Import an allowed subclass of `base`, and return an instance made with `arguments`."""
    made = imported(name, base)
    try:
        return made(**arguments)
    except TypeError as error:
        raise CatfmError(
            f"{name} could not be made from {', '.join(arguments) or 'nothing'} ({error})."
        ) from error
