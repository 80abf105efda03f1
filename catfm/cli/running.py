"""Running a command line so that every error is one line and a non-zero exit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from catfm.errors import CatfmError


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


@contextmanager
def one_line_errors(name: str) -> Iterator[None]:
    try:
        yield
    except CatfmError as error:
        _fail(name, str(error), 1)
    except typer.TyperException as error:
        _fail(name, f"{error.format_message().rstrip('.')}. See {name} --help.", 2)
    except (typer.Abort, KeyboardInterrupt):
        _fail(name, "Stopped.", 130)


def run(app: typer.Typer, name: str) -> NoReturn:
    with one_line_errors(name):
        code = app(sys.argv[1:] or ["--help"], prog_name=name, standalone_mode=False)
    sys.exit(code if isinstance(code, int) else 0)


def _fail(name: str, message: str, code: int) -> NoReturn:
    print(f"{name}: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(code)
