"""The one exception that users are meant to see, and naming the file behind it."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A file or option cannot be used. The message names it, the cause and the remedy."""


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
