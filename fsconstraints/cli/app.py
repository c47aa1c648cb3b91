"""The commands, and how each kind of failure is reported."""

from __future__ import annotations

import functools
import inspect
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, cast, get_type_hints

import typer
from typer.core import TyperGroup

from fsconstraints import cli
from fsconstraints.cli.check import check
from fsconstraints.cli.engineer import engineer
from fsconstraints.cli.explain import explain
from fsconstraints.cli.export import export
from fsconstraints.cli.frontier import frontier
from fsconstraints.cli.options import AnswerFormat, FormatOption, Reading
from fsconstraints.cli.predict import predict
from fsconstraints.cli.select import select
from fsconstraints.cli.terminal import (
    OutputLost,
    forget_messages,
    held_notices,
    say,
    show_notices,
    write,
)
from fsconstraints.cli.training_options import (
    AcquireFiles,
    AcquireTraining,
    AutoMLFiles,
    AutoMLTraining,
)
from fsconstraints.core import __version__
from fsconstraints.core.errors import Error, Infeasible, OutOfTime


def acquire(
    files: AcquireFiles, training: AcquireTraining, reading: Reading, format: AnswerFormat = "table"
) -> int:
    """Learn what to buy for each case, or apply a saved model.

    It prints the accuracy and the cost on held-out cases, and the purchases for one case.

    Exit codes: 0 done, 1 the rules cannot be met, 2 bad input, 130 interrupted.
    """
    from fsconstraints.cli.acquire import apply, train

    if files.model is not None:
        return apply(files, files.model, training, reading, format)
    return train(files, training, reading, format)


def automl(
    files: AutoMLFiles, training: AutoMLTraining, reading: Reading, format: AnswerFormat = "table"
) -> int:
    """Train a model whose columns obey the rules, or predict with a saved one.

    Exit codes: 0 done, 1 the rules cannot be met, 2 bad input, 3 out of time with no valid set,
    130 interrupted (the best model so far is still shown and saved).
    """
    from fsconstraints.cli.automl import apply, train

    if files.model is not None:
        return apply(files, files.model, training, reading, format)
    return train(files, training, reading, format)


def demo(
    folder: Annotated[Path, typer.Argument(help="Where the example's files go.")] = Path(
        "fsconstraints-demo"
    ),
    format: FormatOption = "table",
) -> int:
    """Write an example to edit, and run `select` on it, for a measured and a proven answer.

    Files that are already there are kept, so a second run shows the effect of your edits.
    """
    from fsconstraints.demo import ATTRIBUTES, RULES, TABLE, TARGET, write_missing

    folder = folder.absolute() if str(folder).startswith("-") else folder
    written = write_missing(folder)
    files = ["--rules", str(folder / RULES), "--attributes", str(folder / ATTRIBUTES)]
    args = ["select", str(folder / TABLE), "--target", TARGET, *files, "--holdout", "0.25"]
    if format != "table":
        args += ["--format", format]
    say(f"Wrote {', '.join(written)} in {folder}." if written else f"Using the files in {folder}.")
    say(f"The costs in {ATTRIBUTES} are made up. Edit {RULES}, then run this again:\n")
    say(f"  fsconstraints {shlex.join(args)}\n")
    if (code := run(args)) or format != "table":
        return code
    proven = ["--quality", "gain", "--sets", "1"]
    say(f"\nAdd {shlex.join(proven)} for a set that is proven best:\n")
    return run([*args, *proven])


def _flattened(command: Callable[..., int]) -> Callable[..., int]:
    """Give a command a parameter for each field of its option groups, as typer has no groups."""
    own = _parameters(command)
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    flat = [q for p in own for q in (_parameters(p.annotation) if p.name in groups else [p])]

    @functools.wraps(command)
    def call(**values: Any) -> int:
        filled = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        return command(**filled, **values)

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call


def _parameters(function: Any) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return [
        p.replace(kind=p.KEYWORD_ONLY, annotation=hints[p.name])
        for p in inspect.signature(function).parameters.values()
    ]


# Help is plain, as rich's would more than double the time it takes to appear.
app = typer.Typer(
    help="Find the best few feature sets that obey your rules and really differ.",
    epilog="Start with `fsconstraints demo`. `fsconstraints --version` shows the version.",
    add_completion=False,
    rich_markup_mode=None,
)
for command in (select, check, explain, frontier, predict, export, acquire, engineer, automl, demo):
    app.command()(_flattened(command))


def run(args: Sequence[str]) -> int:
    """Run a command and give its exit code."""
    if sys.stdout is None:
        say("error: Standard output is closed.")
        return 2
    forget_messages()
    try:
        try:
            with cli.resources:
                return _dispatch(list(args) or ["--help"])
        except (Error, OSError, MemoryError, typer.TyperException) as error:
            as_json = "--format=json" in args or ("--format", "json") in pairwise(args)
            return _report(error, as_json)
    except OutputLost as lost:
        say(f"error: {lost}")
        return lost.exit_code


def _dispatch(args: list[str]) -> int:
    if args == ["--version"]:
        write(f"fsconstraints {__version__}\n")
        return 0
    root = cast(TyperGroup, typer.main.get_command(app))
    command, name = root.commands.get(args[0], root), "fsconstraints"
    if command is not root:  # Going through the root would load pydantic, even for --help.
        name += f" {args.pop(0)}"
        _refuse_repeats(command, args)
    code = command.main(
        args, name, standalone_mode=False, help_option_names=["-h", "--help"], max_content_width=100
    )
    return int(code or 0)


def _refuse_repeats(command: Any, args: Sequence[str]) -> None:
    """Refuse a single-valued option that is repeated, as typer would silently keep the last."""
    context = command.context_class(command, resilient_parsing=True, ignore_unknown_options=True)
    *_, given = command.make_parser(context).parse_args(list(args))
    for option, count in Counter(given).items():
        is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
        if count > 1 and not (option.multiple or is_switch):
            name = " or ".join([*option.opts, *option.secondary_opts])
            raise Error(f"{name} is given {count} times, but takes one value. Give it once.")


def _report(error: Exception, as_json: bool) -> int:
    """Print an error, also as JSON if that was asked for, and return its exit code."""
    from fsconstraints.dsl import RuleError
    from fsconstraints.report import scripts

    code, kind, message = 2, "bad_input", str(error)
    details: dict[str, object] = {}
    match error:
        case Infeasible():
            code, kind = 1, "infeasible"
            details = error.to_dict()
        case RuleError():
            details = {"diagnostics": list(map(asdict, error.diagnostics))}
        case OutOfTime():
            code, kind = 3, "out_of_time"
        case OSError():  # From a library, such as a full disk under the kernels' cache.
            message = f"{error.filename or 'A file'} could not be used: {error.strerror or error}."
        case MemoryError():
            message = "There is not enough memory. Use fewer rows or columns."
        case typer.TyperException():
            message = " ".join(error.format_message().split())
    notices = held_notices()
    show_notices(notices)
    say(message if isinstance(error, RuleError) else f"error: {message}")
    if as_json:
        failure = {"sets": [], "error": kind, "message": message, **details, "notices": notices}
        write(scripts.as_json(failure))
    return code
