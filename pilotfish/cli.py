"""The `lightning` and `pilotfish` programs: pick a command and import only what it needs."""

import argparse
import importlib
import logging
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from pilotfish import __version__
from pilotfish.errors import InputError, command_line, message_of

if TYPE_CHECKING:
    from pilotfish.utils.parser import Parser

LIGHTNING_COMMANDS = {
    "fit": "train a segmenter by active learning, or teach a detector",
    "validate": "score a checkpoint on the validation images",
    "test": "score a checkpoint on the test images",
    "predict": "track and measure animals, or segment images and video",
}
PLAIN_COMMANDS = {
    "status": "show a run's rounds and the masks it is waiting for",
    "import-labels": "bring masks from an annotation tool into a data set",
    "classes": "list, add, rename or merge a data set's classes",
    "ignore": "leave a region, such as overlay text, out of a data set",
    "undo": "take back the last change to a data set's masks, classes or regions",
    "compare": "compare selection strategies over several seeds",
    "study-passes": "show how the pool score settles as dropout passes are added",
    "check": "report what decodes, and the telemetry and scale of each video",
    "measure": "measure a tracking run again, with no model",
    "studio": "see, correct and teach a run in the browser",
    "review": "correct tracks: drop, keep, merge, split, label or add them",
    "teach": "learn from a run's review, and search its footage again",
    "next-frames": "list the frames that a taught detector would learn most from",
    "calibrate": "find a lens from an object of known length",
    "evaluate": "score tracking or segment runs against truth",
    "export": "write a run or a data set in another format, or a segmenter as ONNX",
}


def main(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    with command_line():
        return _run(sys.argv[1:] if arguments is None else arguments)


def _run(arguments: list[str]) -> int:
    command = _command_parser().parse_args(arguments[:1]).command
    from pilotfish.utils.parser import with_home  # only now, so that --help is at once

    options = list(map(with_home, arguments[1:]))
    _show_messages()
    if "" not in sys.path:  # so that a config's class_path finds the user's own modules
        sys.path.append("")
    try:
        if command in LIGHTNING_COMMANDS:
            from pilotfish.jobs.launch import launch

            launch(command, options)
        else:
            parser = parser_of(command)
            parser.refuse_empty(parsed := parser.parse_args(options))
            _module_of(command).run(parsed)
    except (InputError, OSError) as error:
        print(f"error: {message_of(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pilotfish",
        description="Active-learning segmentation and zero-shot animal tracking.",
        epilog="Start with `lightning fit --config al_pipeline.yaml` or "
        "`lightning predict --config flair.yaml`. Add --help to any command for its options.",
    )
    parser.add_argument("--version", action="version", version=f"pilotfish {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in (LIGHTNING_COMMANDS | PLAIN_COMMANDS).items():
        commands.add_parser(name, help=summary)
    return parser


def parser_of(command: str) -> "Parser":
    """The options of a command that needs no Trainer."""
    from pilotfish.utils.parser import Parser

    module = _module_of(command)
    parser = Parser(prog=f"pilotfish {command}", description=module.__doc__)
    module.add_arguments(parser)
    return parser


def _module_of(command: str) -> ModuleType:
    return importlib.import_module(f"pilotfish.commands.{command.replace('-', '_')}")


def _show_messages() -> None:
    logger = logging.getLogger("pilotfish")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
