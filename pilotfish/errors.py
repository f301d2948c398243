"""The exception that users are meant to see, and naming the file or option behind it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_OPTION = re.compile(r"(?<![^\s(])--(?:[a-z_]+\.)?([a-z_]+\w*)(?![\w/-])")
_COMMAND_LINE = [False]


class InputError(Exception):
    """A file or option cannot be used. The message names it, the cause and the remedy."""

    def __str__(self) -> str:
        return spelled(super().__str__())


class FileInUse(InputError, PermissionError):
    """A file cannot be replaced, as on Windows while another program has it open."""


def spelled(message: str) -> str:
    """A message with its options as the caller types them.

    Messages are written for the command line. For Python, `--model.target` becomes `target`.
    """
    return message if on_command_line() else _OPTION.sub(r"`\1`", message)


def message_of(error: Exception) -> str:
    """What to tell a person of an `InputError` or an `OSError`."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be used: {error.strerror}."
    # A DataLoader worker re-raises an error with its traceback pasted in front of the message.
    return str(error).rpartition(f"{type(error).__name__}: ")[2].strip()


def on_command_line() -> bool:
    """Whether a person typed a command, rather than called from Python."""
    return _COMMAND_LINE[-1]


@contextmanager
def command_line() -> Iterator[None]:
    """Within the block, messages keep the command line's spelling of options."""
    _COMMAND_LINE.append(True)
    try:
        yield
    finally:
        _COMMAND_LINE.pop()


@contextmanager
def understood(origin: str) -> Iterator[None]:
    """Report a missing or mistyped field in another tool's file as a fault of that file."""
    try:
        yield
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError, OSError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{origin} is damaged: {cause}. Export it again.") from error


@contextmanager
def located(where: str) -> Iterator[None]:
    """As `understood`, and put the place in front of any other complaint from the block."""
    with understood(where):
        try:
            yield
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
