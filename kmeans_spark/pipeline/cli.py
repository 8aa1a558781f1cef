"""The command line: `kmeans-spark COMMAND [options]`.

Exit status: 0 done, 2 bad options or input, 3 drift, 1 anything else.
"""

from __future__ import annotations

import argparse
import importlib
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from kmeans_spark.errors import InputError
from kmeans_spark.options import Option
from kmeans_spark.pipeline.config.commands import COMMANDS, Command
from kmeans_spark.pipeline.config.request import Request, parsed, placeholder, read_toml
from kmeans_spark.pipeline.config.settings import SessionSettings
from kmeans_spark.pipeline.console import redact
from kmeans_spark.pipeline.console.failures import OTHER, explain
from kmeans_spark.pipeline.console.progress import log, logging_to_stderr
from kmeans_spark.pipeline.session import submitted
from kmeans_spark.text import suggestion


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    verbose, status, message = False, 0, "done"
    status_file = _status_flag(arguments)
    with logging_to_stderr(), _interruptible(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pyspark")
        try:
            request = parse(arguments)
            verbose = request.given.get("verbose") is True
            if path := request.settings(SessionSettings).status_file:
                status_file = None  # until it is known to be writable
                submitted.write_status(path, None, "started")
                status_file = path
            importlib.import_module(COMMANDS[request.command].module).run(request)
        except SystemExit as stop:  # after --help or --version
            return int(stop.code or 0)
        except (Exception, KeyboardInterrupt) as error:
            status, message = explain(error)
            log.error("error: %s", message, exc_info=verbose)
        return _reported(status, message, status_file)


def _status_flag(arguments: Sequence[str]) -> str | None:
    """Found apart from the other options, so that it can report a mistake in those."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--status-file", nargs="?")
    return parser.parse_known_args(arguments)[0].status_file


def _reported(status: int, message: str, status_file: str | None) -> int:
    try:
        if status_file:
            submitted.write_status(status_file, status, message)
    except Exception as error:
        log.error("error: %s", explain(error)[1])
        status = status or OTHER
    if status not in (0, OTHER):
        submitted.forbid_retry(status, message)
    return status


@contextmanager
def _interruptible() -> Iterator[None]:
    """Tidy up on a scheduler's SIGTERM as on Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def parse(arguments: Sequence[str]) -> Request:
    if not arguments or arguments[0] not in COMMANDS:
        _overview(arguments)
    name, *rest = arguments
    command = COMMANDS[name]
    parser, job_flags, estimator_flags = _parser(name, command)
    namespace, unknown = parser.parse_known_args(_glue_negatives(rest))
    if unknown:
        flag = unknown[0].partition("=")[0]
        flags = [f"--{each}" for each in (*job_flags, *estimator_flags)]
        raise InputError(f"{name} has no option {flag}{suggestion(flag, flags)}")
    flagged = vars(namespace)
    config = flagged.pop("config", None)
    known = [*job_flags, *estimator_flags]
    given = read_toml(config, known, submitted.read_config) if config else {}
    for flag, value in flagged.items():
        option = job_flags.get(flag)
        if option and option.kind is dict:
            value = parsed(option, given.get(flag, {})) | parsed(option, value)
        given[flag] = ",".join(value) if isinstance(value, list) else value
    for flag, value in given.items():
        if flag in job_flags and job_flags[flag].kind is dict:
            redact.remember(parsed(job_flags[flag], value).items())
        elif isinstance(value, str):
            redact.remember_in(value)
    return Request(name, given, {flag: given[flag] for flag in estimator_flags if flag in given})


def _overview(arguments: Sequence[str]) -> NoReturn:
    from kmeans_spark import __version__

    parser = _Parser(prog="kmeans-spark", description="Fast k-means for Spark.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    choices = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        choices.add_parser(name, help=command.summary)
    parser.parse_args(arguments)
    parser.error("the command comes first")


def _parser(name: str, command: Command) -> tuple[_Parser, dict[str, Option[Any]], list[str]]:
    parser = _Parser(
        prog=f"kmeans-spark {name}",
        usage="%(prog)s [options]",
        description=command.summary,
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--config", metavar="FILE", help="A TOML file of options; flags win.")
    job_flags: dict[str, Option[Any]] = {}
    for title, options in command.job_options().items():
        group = parser.add_argument_group(title)
        for option in options:
            _add(group, option)
            job_flags[option.flag] = option
    estimator_flags: list[str] = []
    for algorithm, options in command.estimator_options().items():
        group = parser.add_argument_group(command.own_estimator or f"With --algorithm {algorithm}")
        for option in options:
            if option.flag not in (*job_flags, *estimator_flags):
                _add(group, option)
                estimator_flags.append(option.flag)
    return parser, job_flags, estimator_flags


def _add(group: Any, option: Option[Any]) -> None:
    shown = option.default not in (None, (), False)
    text = option.doc + (f" Default: {option.default}" if shown else "")
    how: dict[str, Any] = {"dest": option.flag, "help": text.replace("%", "%%")}
    if option.kind is bool:
        how["action"] = argparse.BooleanOptionalAction
    else:
        how["action"] = "append" if option.kind in (tuple, list, dict) else "store"
        how["metavar"] = "|".join(map(str, option.choices)) or placeholder(option)
    group.add_argument(f"--{option.flag}", **how)


def _glue_negatives(arguments: Sequence[str]) -> list[str]:
    """Let a value such as -200,-999 follow its flag, where argparse would see another flag."""
    glued: list[str] = []
    for argument in arguments:
        if glued and re.fullmatch(r"--[\w-]+", glued[-1]) and re.match(r"-[\d.,]", argument):
            glued[-1] += f"={argument}"
        else:
            glued.append(argument)
    return glued
