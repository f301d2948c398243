"""Open a run in the browser, to see, correct and teach it. Only this computer can reach it."""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.errors import InputError
from pilotfish.studio.server import serve


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="The --output of a `lightning` command.")
    parser.add_argument("--port", type=int, default=0, help="By default, any that is free.")
    parser.add_argument("--no-browser", action="store_true", help="Only print the address.")


def run(args: Namespace) -> None:
    if args.port not in range(2**16):
        raise InputError(f"--port is {args.port}. Give a number up to 65535.")
    serve(args.run, args.port, not args.no_browser)
