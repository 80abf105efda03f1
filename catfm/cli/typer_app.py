"""Runs a command line so that every error is one line and a non-zero exit."""

import functools
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NoReturn, get_origin, get_type_hints

import typer
from typer.core import TyperCommand

from catfm import plugins
from catfm.cli.flags import OPTION_HELP, AllowCodeFlag
from catfm.errors import OUT_OF_MEMORY, CatfmError, system_failure
from unclip_decode.memory import is_out_of_memory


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


class App(typer.Typer):
    """An app whose commands may take groups of flags, and all take --allow-code."""

    def command(self, *arguments: Any, **settings: Any) -> Any:
        register = super().command(*arguments, cls=Command, **settings)

        def decorate(command: Callable[..., None]) -> Callable[..., None]:
            register(_with_flags(command))
            return command

        return decorate


def _with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each parameter whose type is a dataclass into a flag for each of its fields, and add --allow-code.

    Any command may open a model whose network is its author's own code.
    """
    own = signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if is_dataclass(each.annotation)}

    @functools.wraps(command)
    def gathered(allow_code: list[str] | None = None, **arguments: Any) -> None:
        from catfm.storage.outputs import reserving

        plugins.allow_code(*allow_code or ())
        made = {
            name: group(**{f.name: arguments.pop(f.name) for f in fields(group)})
            for name, group in groups.items()
        }
        with reserving():
            command(**arguments, **made)

    parameters = [each for each in own if each.name not in groups]
    for field in (field for group in groups.values() for field in fields(group)):
        annotation = field.type
        if (
            get_origin(annotation) is not Annotated
        ):  # `Options` belongs to the library, which knows nothing of flags.
            option = typer.Option(f"--{field.name.replace('_', '-')}", help=OPTION_HELP[field.name])
            annotation = Annotated[field.type, option]
        parameters.append(
            Parameter(field.name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)
        )
    parameters.append(Parameter("allow_code", Parameter.KEYWORD_ONLY, default=None, annotation=AllowCodeFlag))
    gathered.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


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
