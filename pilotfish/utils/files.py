"""Files that are never seen half written, and listings that skip what is not the user's data."""

import hashlib
import json
import os
import re
import time
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pilotfish.errors import FileInUse, InputError

RUN_FILE = "run.json"
"""Marks a folder as a run."""

_RETRY_WAITS_S = (0.05, 0.15, 0.4)


@contextmanager
def atomic_path(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which replaces `path` if the block succeeds.

    A `durable` file is on the disk itself by then.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("ab") as file:
                os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        if str(error.filename) == str(partial):  # a name that would mean nothing to the user
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _replace(partial: Path, path: Path) -> None:
    """On Windows a reader or a virus scanner holds a file for a moment, and Excel for good."""
    for wait_s in (*_RETRY_WAITS_S, None):
        try:
            partial.replace(path)
            return
        except PermissionError as error:
            if wait_s is None:
                raise FileInUse(
                    f"{path} cannot be replaced: it is open in another program, such as Excel, or "
                    "is read-only. Close it and repeat the command. Finished work is kept."
                ) from error
            time.sleep(wait_s)


def read_text(path: Path) -> str:
    """Read UTF-8, with or without a byte order mark, with any line endings."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def write_text(path: Path, text: str, durable: bool = False) -> None:
    """Write UTF-8, atomically."""
    with atomic_path(path, durable) as partial:
        partial.write_text(text, encoding="utf-8")


def read_json(path: Path) -> Any:
    """Read a JSON file."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def write_json(path: Path, content: Any, indent: int | None = 1, durable: bool = False) -> None:
    """Write JSON, atomically."""
    write_text(path, json.dumps(content, indent=indent) + "\n", durable)


def full_digest(path: Path) -> str:
    """Identify a file by all of its content. Two models may differ in a small part only."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def fingerprint(path: Path) -> str:
    """Identify a file's content quickly, from its size and 16 evenly spaced blocks of 64 kB.

    Files of up to 1 MB are read whole. Copying or moving a file keeps its fingerprint.
    """
    size, block = path.stat().st_size, 1 << 16
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for part in range(16):
            file.seek(max(size - block, 0) * part // 15 if size > 16 * block else part * block)
            digest.update(file.read(block))
    return digest.hexdigest()[:24]


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes when a file is replaced, without reading it. None if there is none."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def list_files(folder: Path, suffixes: Collection[str]) -> list[str]:
    """List the files below `folder` with a suffix in any letter case, as relative POSIX paths.

    Numbers sort by value, so `frame2` precedes `frame10`. Hidden files and folders (among them
    macOS's `._` files) and pilotfish runs inside `folder` are skipped.
    """
    endings, found = tuple(suffixes), []
    for parent, folders, names in os.walk(folder, followlinks=True):
        prefix = Path(parent).relative_to(folder).as_posix() + "/"
        if prefix != "./" and RUN_FILE in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [
            prefix.removeprefix("./") + name
            for name in names
            if name.lower().endswith(endings) and not name.startswith(".")
        ]
    return sorted(found, key=natural_key)


def natural_key(name: str) -> tuple[str, str]:
    """A sort key under which the numbers in names count by value."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name


def folded(name: str) -> str:
    """A name as Windows and macOS compare it: whatever its letter case and form of accents."""
    return unicodedata.normalize("NFC", name).casefold()
