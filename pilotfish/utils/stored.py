"""JSON records that outlive a release: versioned, migrated as they are read, and validated."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from pilotfish.errors import InputError
from pilotfish.utils.files import read_json, write_json

T = TypeVar("T")
Migration = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Format(Generic[T]):
    """A kind of stored record. Its version goes up by adding a migration, and in no other way.

    Attributes:
        record: The dataclass that it holds.
        migrations: The first turns the fields of version 1 into those of version 2, and so on.
        indent: Of the JSON; None for records that are too long to read.
        durable: Whether it is a person's work, which a power cut must not take.
    """

    record: type[T]
    migrations: Sequence[Migration] = ()
    indent: int | None = 1
    durable: bool = False

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)

    def read(self, path: Path) -> T:
        """Read a file of any version up to this one, which stays as it is."""
        return self.parse(read_json(path), path)

    def write(self, path: Path, record: T) -> None:
        """Replace a file, atomically."""
        write_json(path, self.dump(record), self.indent, self.durable)

    def dump(self, record: Any) -> dict[str, Any]:
        """A record as plain values, with its version."""
        return {"format": self.version, **asdict(record)}

    def parse(self, content: Any, path: Path) -> T:
        """The record in what `dump` gave, in this or an earlier release. `path` is for messages."""
        if not isinstance(content, dict) or not isinstance(version := content.get("format"), int):
            raise InputError(f"{path} was not written by pilotfish: it has no format version.")
        if version > self.version:
            raise InputError(
                f"{path} has format {version}, and this pilotfish reads up to {self.version}. "
                "Upgrade pilotfish."
            )
        try:
            for migrate in self.migrations[version - 1 :]:
                content = migrate(content)
            return self._adapter.validate_python(content)
        except ValidationError as error:
            problem = error.errors()[0]
            cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
        except (LookupError, TypeError) as error:
            cause = repr(error)
        raise InputError(f"{path} is damaged ({cause}). Restore it from a backup.")

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.record)
