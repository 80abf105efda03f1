"""Loads the Jinja2 templates that all of CAtFM's HTML comes from. They escape whatever is not marked as HTML."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from catfm.errors import printable


def _encodable(value: object) -> object:
    """Escape the bytes of a file's name that are not UTF-8, which no page can hold."""
    if isinstance(value, Markup):
        return Markup(printable(value))
    return printable(value) if isinstance(value, str) else value


def template(package: str, name: str) -> Template:
    """Return the template `name` from the folder `templates` of a package."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        finalize=_encodable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)
