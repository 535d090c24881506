"""`python -m stdiff.ray BEFORE AFTER [flags]`: `stdiff diff`, with the values read by a Ray cluster."""

from __future__ import annotations

import argparse
import contextlib
import enum
import os
import sys
import traceback
import warnings
from typing import Any

from .. import _files, _keywords, _native
from .._compare import compare
from .._errors import Error, error
from .._keywords import SETTINGS, Kind
from .._report import Report, checked_format
from .._sides import Stored, local_inputs
from ._executor import Executor, import_ray


class Exit(enum.IntEnum):
    PASSED = 0
    GATE_FAILED = 1
    NO_VERDICT = 2
    # What a shell reports for a command that Ctrl-C ended.
    INTERRUPTED = 130


def main() -> Exit:
    try:
        return _run(_parse_arguments())
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except Error as failure:
        print(f"error: {failure}", file=sys.stderr)
    except Exception:  # noqa: BLE001 (Python's own status for this is 1, which would read as a verdict)
        traceback.print_exc()
    return Exit.NO_VERDICT


def _run(args: argparse.Namespace) -> Exit:
    keywords = {keyword: getattr(args, keyword) for keyword in SETTINGS}
    inputs = local_inputs([Stored(args.before), Stored(args.after)], _keywords.parse("stdiff.ray", keywords))
    formats = _prepare_outputs(args.output, inputs)

    with warnings.catch_warnings(record=True) as caught:
        report = _compare(args, keywords, pictures="html" in [args.format, *formats.values()])
    if not args.quiet:
        for warning in caught:
            print(f"warning: {warning.message}", file=sys.stderr)

    rows = {"all": args.all, "top": args.top, "sort": args.sort}
    for path, format in formats.items():
        _files.write_atomically(path, report.render(format, **rows))
    if not (args.quiet and args.format == "text"):
        _print(report.render(args.format, **rows, color=_has_color(args.color)))
    return Exit.PASSED if report.passed or args.exit_zero else Exit.GATE_FAILED


def _compare(args: argparse.Namespace, keywords: dict[str, Any], *, pictures: bool) -> Report:
    ray = import_ray()
    # Ray prints to stdout, which is the report's.
    with contextlib.redirect_stdout(sys.stderr):
        ray.init(include_dashboard=False, log_to_driver=False, logging_level="error")
        try:
            return compare(args.before, args.after, executor=Executor(), pictures=pictures, **keywords)
        finally:
            ray.shutdown()


def _prepare_outputs(paths: list[str], inputs: list[str]) -> dict[str, Any]:
    """Returns each one's format. Earlier verdicts go first, so that a run which ends without one leaves no pass."""
    for path in paths:
        if _native.holds_verdict(path) and not _native.is_input(path, inputs):
            os.remove(path)
    formats = {}
    for path in paths:
        formats[path] = checked_format(path, inputs)
        if os.path.isdir(path) or not os.access(os.path.dirname(path) or os.curdir, os.W_OK):
            raise error(f"{path!r}: cannot write here", "create the folder, or give -o another path")
    return formats


def _has_color(when: str) -> bool:
    if when == "auto":
        return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return when == "always"


def _print(text: str) -> None:
    # A reader that stops early, as `head` does, changes no verdict.
    with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.write(text.encode())


def _parse_arguments() -> argparse.Namespace:
    try:
        return _parser().parse_args()
    except SystemExit as refusal:
        if refusal.code:
            _remove_verdicts_named_in_arguments()
        raise


def _remove_verdicts_named_in_arguments() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", "--output", action="append", nargs="?", default=[])
    parser.add_argument("-q", action="store_true")
    args, _ = parser.parse_known_args()
    for path in args.output:
        if path and _native.holds_verdict(path):
            with contextlib.suppress(OSError):
                os.remove(path)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m stdiff.ray",
        description="Compare two checkpoints on the cluster that RAY_ADDRESS names, or else on a local Ray.",
        epilog="Exit status: 0 if the gate passed, 1 if it failed, 2 if there is no verdict.",
        allow_abbrev=False,
    )
    parser.add_argument("before", metavar="BEFORE", help="A path that every node has, or an address")
    parser.add_argument("after", metavar="AFTER", help="The checkpoint to compare with it")
    for setting in SETTINGS.values():
        _add_setting(parser, setting)
    parser.add_argument("--exit-zero", action="store_true", help="Exit 0 whatever the verdict; 2 stays 2")

    output = parser.add_argument_group("output, as for the stdiff command")
    output.add_argument("--format", type=_format, choices=["text", "json", "markdown", "junit", "html"], default="text")
    output.add_argument("-o", "--output", metavar="FILE", action="append", default=[])
    output.add_argument("--color", choices=["auto", "always", "never"], default="auto")
    output.add_argument("-q", "--quiet", action="store_true")
    output.add_argument("--all", action="store_true")
    output.add_argument("--top", metavar="N", type=count)
    output.add_argument("--sort", choices=["drift", "max-abs", "size", "name"], default="drift")
    return parser


def _add_setting(parser: argparse.ArgumentParser, setting: _keywords.Setting) -> None:
    flag = f"--{setting.name}"
    help = setting.help.replace("%", "%%")
    if setting.kind is Kind.SWITCH:
        parser.add_argument(flag, action="store_true", help=help)
    elif setting.kind is Kind.LIST:
        parser.add_argument(flag, action="append", metavar=setting.value_name, help=f"{help}; repeatable")
    else:
        converters: dict[Kind, Any] = {Kind.COUNT: count, Kind.NUMBER: float}
        parser.add_argument(flag, type=converters.get(setting.kind, str), metavar=setting.value_name, help=help)


def _format(name: str) -> str:
    return "markdown" if name == "md" else name


def count(text: str) -> int:
    """argparse shows this function's name when it refuses a value."""
    number = int(text)
    if number < 0:
        raise ValueError(text)
    return number


if __name__ == "__main__":
    sys.exit(main())
