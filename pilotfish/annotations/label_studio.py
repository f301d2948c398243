"""Label Studio: its JSON export in, and tasks with brush pre-labels out."""

import base64
import json
import mimetypes
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import numpy as np

from pilotfish.annotations import base
from pilotfish.annotations.base import DONE, UNUSABLE, Annotation, Shape, Size, Task
from pilotfish.annotations.brush import decode_brush, encode_brush
from pilotfish.datasets.classes import Classes
from pilotfish.errors import InputError
from pilotfish.geometry import Patch
from pilotfish.media.images import image_size

_MAX_FILE_BYTES = 50_000_000  # well below what the import page accepts


def recognises(document: Any) -> bool:
    """Whether parsed JSON is a list of Label Studio's tasks."""
    return isinstance(document, list) and any(
        isinstance(task, dict) and ("data" in task or "annotation_id" in task)
        for task in document[:1]
    )


def read(document: list[dict[str, Any]], origin: str) -> Iterator[Annotation]:
    """Each task's ground-truth annotation, or else each labeller's latest.

    Predictions are never read.
    """
    for task in document:
        if "data" not in task:
            raise InputError(
                f"{origin} is Label Studio's JSON-MIN. Export the project as JSON instead."
            )
        name = _image_name(task)
        where = f"{origin} ({name})"
        answers = task.get("annotations") or task.get("completions") or []
        submitted = [answer for answer in answers if not answer.get("was_cancelled")]
        if not submitted:
            yield Annotation(
                name, where, skipped=bool(answers or task.get("cancelled_annotations"))
            )
            continue
        submitted.sort(key=lambda one: one.get("updated_at") or "")
        truth = [one for one in submitted if one.get("ground_truth")]
        for labeller, answer in {_labeller(one): one for one in truth[-1:] or submitted}.items():
            regions = [result for result in answer["result"] if "original_width" in result]
            time = answer.get("updated_at")
            yield Annotation(
                name,
                where,
                partial(_draw, regions, where),
                # Predictions that were turned into annotations in bulk took nobody any time.
                done=bool(answer.get("lead_time") or truth),
                submitted=True,
                ground_truth=bool(truth),
                labeller=labeller,
                made_s=datetime.fromisoformat(time).timestamp() if time else 0,
            )


def _labeller(answer: dict[str, Any]) -> str:
    user = answer.get("completed_by")
    user = user.get("id") if isinstance(user, dict) else user
    return "" if user is None else f"Label Studio's user {user}"


def _image_name(task: dict[str, Any]) -> str:
    data = task["data"]
    if "pilotfish_name" in data:
        return str(data["pilotfish_name"])
    upload = task.get("file_upload")
    if isinstance(upload, str) and (mimetypes.guess_type(upload)[0] or "").startswith("image"):
        return upload
    url = urlsplit(str(data.get("image") or next(iter(data.values()))))
    if url.scheme == "data":
        return f"the embedded image of task {task.get('id')}"
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]


def _draw(regions: list[dict[str, Any]], origin: str, classes: Classes, image: Path) -> np.ndarray:
    sizes = [
        (int(region["original_width"]), int(region["original_height"])) for region in regions
    ] or [image_size(image)]
    for size in sizes:
        base.check_shape_size(size, sizes[0], origin)
    return base.paint(partial(_shapes, regions, origin), sizes[0], origin, classes, image)


def _shapes(regions: list[dict[str, Any]], origin: str, size: Size) -> list[Shape]:
    # One region can be several results with one id: its outline, its label, a choice about it.
    labelled = [
        region
        for region in regions
        if region["type"].endswith("labels") and region["value"].get(region["type"])
    ]
    if {region.get("id") for region in regions} - {region.get("id") for region in labelled}:
        raise InputError(f"{origin} has a region without a label. Give it one, or delete it.")
    shapes = []
    # Pre-labels do not overlap, so wherever one that was left alone is covered, a person did that.
    for region in sorted(labelled, key=lambda region: region.get("origin") != "prediction"):
        name, *others = region["value"][region["type"]]
        if others:
            raise InputError(
                f"{origin} has a region with several labels ({name}, {others[0]}). A pixel takes "
                "one."
            )
        shapes.append((name, _patch(region, origin, size)))
    return shapes


def _patch(region: dict[str, Any], origin: str, size: Size) -> Patch | None:
    value, percent = region["value"], np.array(size) / 100
    if "rle" in value:
        return Patch.from_mask(decode_brush(value["rle"], size))
    if "points" in value:
        return base.polygon_patch(
            [(np.array(value["points"], float).reshape(-1, 2) * percent).ravel().tolist()], size
        )
    if "radiusX" in value:
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        outline = np.column_stack(
            [value["radiusX"] * np.cos(angles), value["radiusY"] * np.sin(angles)]
        )
    elif "height" in value:
        outline = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (value["width"], value["height"])
    else:
        raise InputError(
            f"{origin} has a region of type {region['type']}. Use brush, polygon, rectangle or "
            "ellipse."
        )
    turn = np.radians(value.get("rotation") or 0)
    turned = outline * percent @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    return base.polygon_patch(
        [(turned + percent * (value["x"], value["y"])).ravel().tolist()], size
    )


def write(folder: Path, tasks: Iterable[Task], classes: Classes) -> None:
    """Write `config.xml` and `tasks.json`, continued in `tasks-2.json` and so on if it is large.

    The images are inside the tasks, so they show on any server, with no storage to set up.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.xml").write_text(_config(classes), encoding="utf-8")
    for number, batch in enumerate(_batches(json.dumps(_task(task, classes)) for task in tasks), 1):
        name = "tasks.json" if number == 1 else f"tasks-{number}.json"
        (folder / name).write_text("[" + ",\n".join(batch) + "]", encoding="utf-8")


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and size + len(text) > _MAX_FILE_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text)
    yield batch


def _task(task: Task, classes: Classes) -> dict[str, Any]:
    encoded = base64.b64encode(task.image.read_bytes()).decode()
    picture = f"data:{mimetypes.guess_type(task.image)[0]};base64,{encoded}"
    entry: dict[str, Any] = {
        "data": {"pilotfish_name": task.image.name, "reason": task.reason, "image": picture}
    }
    results = [
        {
            "id": f"region{number}",
            "type": "brushlabels",
            "from_name": "brush",
            "to_name": "image",
            "original_width": task.size[0],
            "original_height": task.size[1],
            "image_rotation": 0,
            "value": {"format": "rle", "rle": encode_brush(region), "brushlabels": [name]},
        }
        for number, (name, region) in enumerate(base.regions(task, classes))
    ]
    if results and task.by_model:
        entry["predictions"] = [{"model_version": "pilotfish", "result": results}]
    elif results:
        entry["annotations"] = [{"result": results}]
    return entry


def _config(classes: Classes) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Text", name="reason", value="$reason")
    ElementTree.SubElement(
        view,
        "Image",
        name="image",
        value="$image",
        zoom="true",
        zoomControl="true",
        maxWidth="100%",
    )
    for tool in ("Brush", "Polygon"):
        ElementTree.SubElement(view, "Header", value=tool, size="5")
        labels = ElementTree.SubElement(view, f"{tool}Labels", name=tool.lower(), toName="image")
        for name, colour in base.tool_labels(classes).items():
            if name not in (UNUSABLE, DONE):  # there are Skip and Submit buttons
                ElementTree.SubElement(
                    labels, "Label", value=name, background=base.hex_colour(colour)
                )
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"
