"""Pictures in rows, with a name for each row, a title for each column and a legend of classes."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pilotfish.datasets.classes import Classes
from pilotfish.media.frames import resize
from pilotfish.reports.figures import plain

_PANEL_PX, _LINE_PX, _LEGEND_PX = 256, 22, 190
_DPI = 100


def contact_sheet(
    rows: Mapping[str, Sequence[np.ndarray]], titles: Sequence[str], classes: Classes
) -> np.ndarray:
    """One RGB picture. Each row has a panel for each title."""
    strips = {}
    for name, panels in rows.items():
        size = _PANEL_PX, max(_PANEL_PX * panels[0].shape[0] // panels[0].shape[1], 1)
        strips[name] = np.hstack([resize(panel, size) for panel in panels])
    needed = _LINE_PX + sum(_LINE_PX + len(strip) for strip in strips.values())
    width, height = _PANEL_PX * len(titles) + _LEGEND_PX, max(needed, _LINE_PX * (len(classes) + 1))
    figure = Figure((width / _DPI, height / _DPI), _DPI)
    for column, title in enumerate(titles):
        x, y = (column + 0.5) * _PANEL_PX / width, 1 - 4 / height
        figure.text(x, y, title, ha="center", va="top", weight="bold")
    bottom = height - _LINE_PX
    for name, strip in strips.items():
        figure.text(4 / width, (bottom - 6) / height, plain(name), va="top", size=9)
        bottom -= _LINE_PX + len(strip)
        figure.figimage(strip, 0, bottom)
    keys = [
        Patch(
            facecolor="none" if number == classes.background else f"#{bytes(colour).hex()}", ec="k"
        )
        for number, colour in enumerate(classes.colours)
    ]
    corner = 1 - _LEGEND_PX / width, 1
    names = [plain(name) for name in classes.names]
    figure.legend(keys, names, loc="upper left", bbox_to_anchor=corner, frameon=False, fontsize=9)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a letter the font lacks
        (canvas := FigureCanvasAgg(figure)).draw()
    return np.array(canvas.buffer_rgba())[..., :3]
