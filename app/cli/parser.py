"""The parser of the whole command line."""

import argparse
import pkgutil
from importlib import import_module
from typing import NoReturn

from draftscope.app import VERSION
from draftscope.app.cli import commands
from draftscope.app.cli.command import Command
from draftscope.app.errors import BadInputError
from draftscope.app.exports.export import Pictures


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def all_commands() -> dict[str, Command]:
    modules = (import_module(f"{commands.__name__}.{each.name}") for each in pkgutil.iter_modules(commands.__path__))
    return {command.name: command for module in modules for command in module.COMMANDS}


def build_parser(pictures: Pictures) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="draftscope",
        usage="draftscope [TRACE] | draftscope COMMAND ...",
        description="Watch speculative decoding token by token. With no command, opens the window, on TRACE if given.",
    )
    parser.add_argument("--version", action="version", version=f"draftscope {VERSION}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", prog="draftscope", required=True)
    for command in all_commands().values():
        own = subparsers.add_parser(command.name, help=command.help, description=command.help)
        own.set_defaults(execute=command.execute, pictures=pictures)
        command.add_options(own)
    return parser
