"""Runs a command line so that every error is one line and a non-zero exit."""

import atexit
import gc
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, get_type_hints

import typer
from typer.core import TyperCommand

from catfm.cli.flags import with_flags
from catfm.errors import OUT_OF_MEMORY, CatfmError, is_out_of_memory, system_failure


class Command(TyperCommand):
    """A command that notices a flag given twice, of which the parser would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for flag in (flag for flag, count in given.items() if count > 1 and not flag.multiple):
            twice = f"{flag.opts[0]} is given {given[flag]} times"
            if flag.name in ("model", "mask") or get_type_hints(self.callback).get(flag.name or "") in (
                Path,
                Path | None,
            ):
                ctx.fail(f"{twice}, but takes one value. Run it once for each")
            tell([f"Note: {twice}, and the last is used."])
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List the flags under their groups' headings."""
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for flag in self.get_params(ctx):
            if line := flag.get_help_record(ctx):
                usual = "Arguments" if flag.param_type_name == "argument" else "Options"
                groups.setdefault(getattr(flag, "rich_help_panel", None) or usual, []).append(line)
        for heading in filter(groups.get, groups):
            with formatter.section(heading):
                formatter.write_dl(groups[heading])


class App(typer.Typer):
    """An app whose commands may take groups of flags, and all take --allow-code."""

    def command(self, *arguments: Any, **settings: Any) -> Any:
        register = super().command(*arguments, cls=Command, **settings)

        def decorate(command: Callable[..., None]) -> Callable[..., None]:
            register(with_flags(command))
            return command

        return decorate


def new_app(summary: str) -> typer.Typer:
    return App(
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
    except OSError as error:
        _fail(name, system_failure(error), 1)
    except typer.TyperException as error:
        _fail(name, f"{error.format_message().rstrip('.')}. See {name} --help.", 2)
    except (typer.Abort, KeyboardInterrupt):
        _fail(name, "Stopped.", 130)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        _fail(name, OUT_OF_MEMORY, 1)


def run(app: typer.Typer, name: str) -> NoReturn:
    # Importing torch and Gradio makes millions of lasting objects, which Python would search for garbage over and over.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A file's name need not be text that the terminal can show.
            stream.reconfigure(errors="backslashreplace")
    with one_line_errors(name):
        code = app(sys.argv[1:] or ["--help"], prog_name=name, standalone_mode=False)
    sys.exit(code if isinstance(code, int) else 0)


def _fail(name: str, message: str, code: int) -> NoReturn:
    print(f"{name}: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(code)


def tell(notes: Iterable[str], prefix: str = "") -> None:
    """Print notes on the error stream, so that they stay out of the command's output."""
    for note in notes:
        print(f"{prefix}{note}", file=sys.stderr)
