"""What a file itself says of when it began."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from pilotfish.media.sources import Source
from pilotfish.media.video import open_video
from pilotfish.telemetry.clock import FIRST_DATE_S, moment_at, parse_clock_s
from pilotfish.telemetry.photo import read_photo

_IN_A_NAME = re.compile(r"(?<!\d)(20\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)")


def start_times(source: Source) -> list[datetime]:
    """From its name and from its metadata. Either may be in another zone, or of a later copy."""
    starts = []
    if found := _IN_A_NAME.search(source.path.stem):
        with suppress(ValueError):
            starts.append(datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*found.groups())))
    if source.kind == "photo":
        return starts + list(filter(None, [moment_at(read_photo(source.path), 0)]))
    with open_video(source.path) as (container, _):
        created_s = parse_clock_s(container.metadata.get("creation_time", ""))
    return [*starts, datetime.fromtimestamp(created_s, UTC)] if created_s > FIRST_DATE_S else starts
