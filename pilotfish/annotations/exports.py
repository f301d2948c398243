"""Finding the annotations in whatever a tool exported: a file, a folder or a zip archive."""

import shutil
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile

from pilotfish.annotations import coco, cvat, label_studio, labelme, mask_images
from pilotfish.annotations.base import Annotation
from pilotfish.datasets.masks import MASK_SUFFIXES
from pilotfish.errors import InputError, understood
from pilotfish.utils.files import list_files, read_json

# COCO exports put these beside the instances.
_OTHER_COCO_TASKS = (
    "captions_",
    "image_info_",
    "labels_",
    "panoptic_",
    "person_keypoints_",
    "stuff_",
)


class Exports:
    """Reads exports, whose format is told by their content. Archives are unpacked in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._archives: dict[Path, Path] = {}

    def read(self, path: Path) -> list[Annotation]:
        """The annotations in a file, a zip archive, or a folder of either."""
        if not path.exists():
            raise InputError(f"{path} does not exist. Give the file or folder that was exported.")
        if path.is_dir():
            archives = [path / name for name in list_files(path, [".zip"])]
        else:
            archives = [path] if path.suffix.lower() == ".zip" else []
        try:
            found = _find(path)
            for archive in archives:
                found += _find(self._unpacked(archive), archive)
        except InputError as error:
            raise InputError(self.shown(str(error))) from error
        if not found:
            raise InputError(
                f"{path} holds no annotations that can be read. Export CVAT's Segmentation mask "
                "1.1, COCO, Label Studio's JSON, LabelMe's JSON or mask images."
            )
        return found

    def shown(self, message: str) -> str:
        """A message that names unpacked files by their archive."""
        for folder, archive in self._archives.items():
            message = message.replace(str(folder), str(archive))
        return message

    def _unpacked(self, archive: Path) -> Path:
        folder = self._scratch / f"{len(self._archives)}.unpacked"
        self._archives[folder] = archive
        _unpack(archive, folder)
        return folder


def _find(path: Path, archive: Path | None = None) -> list[Annotation]:
    def brought(found: Iterable[Annotation], file: Path | None = None) -> Iterator[Annotation]:
        """A file that holds a single image's mask counts as part of its folder."""
        for one in found:
            own = archive or file or Path(one.origin)
            export = own if archive or one.origin != str(own) else own.parent
            made_s = one.made_s or own.stat().st_mtime
            yield replace(one, export=str(export.resolve()), made_s=made_s)

    if path.is_dir():
        folder, files = path, [path / name for name in list_files(path, (".json", *MASK_SUFFIXES))]
    else:
        folder, files = path.parent, [path]
    documents = [file for file in files if file.suffix.lower() == ".json"]
    found = [one for file in documents for one in brought(_read_json(file), file)]
    voc = {up.parent for file in files for up in file.parents if up.name == cvat.MASK_FOLDER}
    found += [one for top in sorted(voc) for one in brought(cvat.read(top, files))]
    if found:  # other pictures are photos or previews, unless their folder says otherwise
        files = [
            f for f in files if {"masks", mask_images.PRELABELS} & {*f.relative_to(folder).parts}
        ]
    return [*found, *brought(mask_images.read(folder, files))]


def _read_json(path: Path) -> Iterator[Annotation]:
    document = read_json(path)
    with understood(str(path)):
        if coco.recognises(document) and not path.name.startswith(_OTHER_COCO_TASKS):
            yield from coco.read(document, str(path))
        elif label_studio.recognises(document):
            yield from label_studio.read(document, str(path))
        elif labelme.recognises(document):
            yield from labelme.read(document, str(path))


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack a zip archive. One with an entry that points out of `folder` is refused."""
    try:
        with ZipFile(archive) as contents:
            entries = [entry for entry in contents.infolist() if not entry.is_dir()]
            if sum(entry.file_size for entry in entries) > shutil.disk_usage(folder.parent).free:
                raise InputError(
                    f"{archive} is too large to unpack in {folder.parent}. Free space."
                )
            folder.mkdir()
            for entry in entries:
                name = PureWindowsPath(entry.filename)  # splits at either slash
                if name.anchor or ".." in name.parts:
                    raise InputError(
                        f"{archive} has an entry that points out of its folder ({entry.filename}). "
                        "Export or zip it again."
                    )
                entry.filename = name.as_posix()
                if (folder / entry.filename).exists():
                    raise InputError(f"{archive} holds {entry.filename} twice. Zip it again.")
                contents.extract(entry, folder)
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(f"{archive} cannot be unpacked ({error}). Export it again.") from error
