"""`basketry user`: who may connect to a served database."""

import argparse
import getpass
import os
import sys

from basketry.addresses import PASSWORD_VARIABLE
from basketry.cli.arguments import database_file
from basketry.cli.terminal import say
from basketry.errors import InvalidValue
from basketry.server.auth.users import ROLES, Users


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry user",
        description="Manage the users of basketry serve. A running server follows at once.",
        epilog="example: basketry user add shop.duckdb dashboards --role reader",
    )
    actions = parser.add_subparsers(dest="action", required=True)
    purposes = {
        "add": f"add or replace a user, with the password in {PASSWORD_VARIABLE} or typed in",
        "remove": "remove a user",
        "list": "list the users and their roles",
    }
    for action, purpose in purposes.items():
        add = actions.add_parser(action, help=purpose, description=purpose).add_argument
        add("database", metavar="DB", type=database_file, help="a DuckDB file")
        if action != "list":
            add("name", metavar="NAME")
        if action == "add":
            add("--role", choices=ROLES, help="default: reader, but a guest stays one")
    return parser


def run(arguments: argparse.Namespace) -> None:
    users = Users(arguments.database)
    if arguments.action == "add":
        old = users.all().get(arguments.name)
        role = arguments.role or ("guest" if old and old.is_guest else "reader")
        users.add(arguments.name, role, _new_password())
        was = f", who was a {old.role}" if old and old.role != role else ""
        say(f"{'Replaced' if old else 'Added'} the {role} {arguments.name}{was}.")
        if not arguments.database.exists():
            say(f"Notice: There is no database {arguments.database} yet.")
    elif not arguments.database.exists() and not users.all():
        raise InvalidValue(f"There is no database {arguments.database}.")
    elif arguments.action == "remove":
        users.remove(arguments.name)
        say(f"Removed {arguments.name}.")
    else:
        for name, user in sorted(users.all().items()):
            print(f"{name}\t{user.role}")


def _new_password() -> str:
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if not sys.stdin.isatty():
        raise InvalidValue(
            f"There is no terminal to ask for a password at. Set {PASSWORD_VARIABLE}."
        )
    try:
        password = getpass.getpass()
        if password != getpass.getpass("Again: "):
            raise InvalidValue("The two passwords differ.")
    except EOFError:
        raise KeyboardInterrupt from None
    return password
