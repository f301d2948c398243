"""The `--inspection.*` options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pilotfish.utils.options import Interval, checked


@checked("inspection")
@dataclass(frozen=True)
class Settings:
    """How masks become events. Changing these segments nothing again.

    Args:
        navigation: A CSV with time and any of KP, easting and northing, latitude and longitude, and
            depth.
        navigation_offset_s: Seconds from the log's first row to the video's first frame, in place
            of their clocks.
        start_time: When the video began by the log's clock, such as 2024-05-17T08:30:00.
        min_duration_s: Anything that is seen for less is flicker.
        min_area_share: Anything that never fills this much of the picture is a speck.
        min_confidence: Of an event, from 0 to 1.
        overlay: Whether to write each source with its masks tinted in.
    """

    navigation: str | None = None
    navigation_offset_s: Annotated[float, Interval(ge=-1e7, le=1e7)] | None = None
    start_time: str | None = None
    min_duration_s: Annotated[float, Interval(ge=0)] = 0.6
    min_area_share: Annotated[float, Interval(ge=0, le=1)] = 0.005
    min_confidence: Annotated[float, Interval(ge=0, le=1)] = 0.6
    overlay: bool = False

    def __post_init__(self) -> None:
        if self.navigation:  # so that the studio finds it from any folder
            object.__setattr__(
                self, "navigation", str(Path(self.navigation).expanduser().resolve())
            )
