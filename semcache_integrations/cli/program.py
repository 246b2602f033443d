"""Parses the command line, prints the result, and turns a user's mistake into one line."""

import io
import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from ..errors import SemcacheError
from ..evaluation.display import visible
from . import measuring, operating
from .command import Output


class _QuietParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would print the message, which can quote a URL with its password.
        raise SemcacheError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 on success, 1 when a calibration falls short, and 2 for an error."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = _parser().parse_args(words or ["--help"])
        output: Output = arguments.run(arguments)
        print(json.dumps(output.data, indent=2) if arguments.json else output.text, flush=True)
    except BrokenPipeError:
        # Python flushes stdout again as it exits, and would report the closed pipe there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (SemcacheError, OSError) as error:
        print(f"semcache: {visible(_without_urls(str(error), words))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return output.status


def _parser() -> ArgumentParser:
    parser = _QuietParser(
        prog="semcache", description="Measure, inspect and operate a semantic cache."
    )
    parser.add_argument("--version", action="version", version=version("semcache-integrations"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for run, add_arguments in (measuring.COMMANDS | operating.COMMANDS).items():
        own = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        own.add_argument("--json", action="store_true", help="print the result as JSON")
        own.set_defaults(run=run)
        add_arguments(own)
    return parser


def _without_urls(message: str, words: Sequence[str]) -> str:
    """A URL typed in the wrong place comes back in the error, password and all."""
    for word in words:
        rest = word.partition(":")[2]
        if "@" in rest or "password=" in rest:
            # A path that is made of it loses doubled and trailing slashes.
            for form in rest, repr(rest)[1:-1], os.path.normpath(rest.lstrip("/")):
                message = message.replace(form, "...")
    return message
