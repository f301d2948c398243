"""A frozen encoder's features on disk, shared by all rounds and runs, within a size limit."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from pilotfish.utils.files import atomic_path

CACHE_GB = 8


class FeatureCache:
    """Entries are named after the encoder's weights and the image's content, so none goes stale.

    A full cache drops the entries that have been unused longest, but none that this run has used:
    a pool that does not fit would otherwise push out each entry just before its next use.
    """

    def __init__(self, folder: Path, encoder: nn.Module, limit_bytes: float) -> None:
        self._folder, self._limit_bytes = folder, limit_bytes
        self._opened_s = time.time()
        self._encoder = encoder
        self.rekey()
        self._bytes = 0
        self._evictable: list[tuple[float, int, str]] | None = None

    def rekey(self) -> None:
        """Name entries after the weights that the encoder has now."""
        self._weights = hashlib.sha256()
        for tensor in self._encoder.state_dict().values():
            self._weights.update(tensor.flatten().cpu().view(torch.uint8).numpy().data)

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Tensor | None:
        """The stored features, or None. A damaged entry counts as missing."""
        path = self._path(key)
        try:
            features = load(path.read_bytes())["features"]
        except (OSError, SafetensorError):
            return None
        with suppress(OSError):
            os.utime(path, (time.time(),) * 2)
        return features

    def put(self, key: str, features: Tensor) -> None:
        """Store features if there is room. A full or read-only disk only costs time."""
        with suppress(OSError):
            if self._make_room(features.nbytes):
                with atomic_path(self._path(key)) as partial:
                    partial.write_bytes(save({"features": features.contiguous()}))
                    os.utime(partial, (time.time(),) * 2)  # the file system's clock lags ours
                self._bytes += features.nbytes

    def _path(self, key: str) -> Path:
        digest = self._weights.copy()
        digest.update(key.encode())
        return self._folder / f"{digest.hexdigest()[:32]}.safetensors"

    def _make_room(self, needed_bytes: int) -> bool:
        if self._evictable is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            files = [
                (e.stat().st_mtime, e.stat().st_size, e.path) for e in os.scandir(self._folder)
            ]
            self._bytes = sum(size for _, size, _ in files)
            self._evictable = sorted(files, reverse=True)
        while self._bytes + needed_bytes > self._limit_bytes and self._evictable:
            _, size, name = self._evictable.pop()
            if Path(name).stat().st_mtime < self._opened_s:
                Path(name).unlink()
                self._bytes -= size
        return self._bytes + needed_bytes <= self._limit_bytes
