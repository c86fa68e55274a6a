"""What the commands share."""

import argparse
import copy
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from ..exceptions import SnowflakeError
from ..ids.parsing import brief


class SnowflakeCommand(BaseCommand):
    # These commands are how one mends what a check complains of, such as a spent layout.
    requires_system_checks: list[str] = []

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        _share_options(parser)
        return parser

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except SnowflakeError as error:
            raise CommandError(str(error)) from None

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            with _store_failures_told_once():
                super().run_from_argv(argv)
        except BrokenPipeError:  # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)

    def write_table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [list(headings), *([printable(cell) for cell in row] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            self.stdout.write("  ".join(map(str.ljust, line, widths)).rstrip())


def _share_options(parser: argparse.ArgumentParser) -> None:
    """Let --settings and Django's other options follow a subcommand as well as precede it."""
    options = [each for each in parser._actions if each.option_strings and each.dest != "help"]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subparser in set(action.choices.values()):
                for option in map(copy.copy, options):
                    # A default here would overwrite a value given before the subcommand.
                    option.default = option.help = argparse.SUPPRESS
                    subparser._add_action(option)


@contextmanager
def _store_failures_told_once() -> Iterator[None]:
    """Keep the log of a store's failure off the terminal, unless the command gets by without it.

    Handlers that write elsewhere, such as to a file or by mail, get the record as usual.
    """
    handlers = [*logging.getLogger("django_snowflake").handlers, *logging.root.handlers]
    terminals = [
        handler
        for handler in (*handlers, logging.lastResort)
        if isinstance(handler, logging.StreamHandler) and handler.stream is sys.stderr
    ]
    held: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        if is_failure := getattr(record, "alert", None) == "store_failed":
            held.append(record)
        return not is_failure

    for terminal in terminals:
        terminal.addFilter(hold)
    try:
        yield
    finally:
        for terminal in terminals:
            terminal.removeFilter(hold)
    for message in dict.fromkeys(record.getMessage() for record in held):
        print(message, file=sys.stderr)


def printable(value: object) -> str:
    """Users' text must not move the cursor or start a new row."""
    text = "-" if value is None else str(value)
    return text if text.isprintable() else ascii(text)


def whole_number(argument: object) -> int:
    """Not left to argparse, whose error comes after a screenful of usage."""
    text = str(argument)
    if not re.fullmatch(r"-?[0-9]{1,30}", text):
        raise CommandError(f"Give a whole number, not {brief(argument)}.")
    return int(text)
