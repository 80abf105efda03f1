"""Running a command line so that every error is one line and a non-zero exit."""

import functools
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NoReturn, get_type_hints

import typer
from typer.core import TyperCommand

from catfm import plugins
from catfm.errors import _OUT_OF_MEMORY, CatfmError, system_failure
from unclip_decode._memory import is_out_of_memory


class Command(TyperCommand):
    """The parser keeps only the last of a flag that is given twice, and says nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for flag in (flag for flag, count in given.items() if count > 1 and not flag.multiple):
            if flag.name == "model" or get_type_hints(self.callback).get(flag.name or "") in (
                Path,
                Path | None,
            ):
                ctx.fail(
                    f"{flag.opts[0]} is given {given[flag]} times, but takes one value. Run it once for each"
                )
            print(
                f"Note: {flag.opts[0]} is given {given[flag]} times, and the last is used.", file=sys.stderr
            )
        return super().parse_args(ctx, args)


class App(typer.Typer):
    def command(self, *arguments: Any, **settings: Any) -> Any:
        register = super().command(*arguments, cls=Command, **settings)

        def decorate(command: Callable[..., None]) -> Callable[..., None]:
            register(_allowing_code(command))
            return command

        return decorate


def _allowing_code(command: Callable[..., None]) -> Callable[..., None]:
    """With the flag --allow-code, since any command may open a model whose network is its author's own."""

    @functools.wraps(command)
    def allowing(allow_code: list[str] | None = None, **arguments: Any) -> None:
        plugins.allow_code(*allow_code or ())
        command(**arguments)

    option = typer.Option(metavar="MODULE:CLASS", help="Let a model import this class of yours.")
    flag = Parameter(
        "allow_code", Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[list[str] | None, option]
    )
    parameters = [*signature(command).parameters.values(), flag]
    allowing.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    allowing.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return allowing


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
        _fail(name, _OUT_OF_MEMORY, 1)


def run(app: typer.Typer, name: str) -> NoReturn:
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
    for note in notes:
        print(f"{prefix}{note}", file=sys.stderr)
