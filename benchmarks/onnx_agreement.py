"""How far exported models, in ONNX Runtime alone, agree with `load_segmenter`.

Give a run and a folder of pictures, or neither, to try every architecture with a tiny encoder that
has trained for a few steps on the generated demo.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from PIL import Image

from pilotfish import export_onnx, load_segmenter
from pilotfish.datasets.dataset import open_dataset
from pilotfish.media.frames import resize
from pilotfish.media.images import read_image
from pilotfish.models.segmentation.factory import Architecture, build_network, network_record
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.checkpoints import NetworkSpec
from pilotfish.synthetic.pipeline import write_pipeline_set

Size = tuple[int, int]
SIZES = [(160, 120), (333, 517), (1920, 1080), (3840, 2160)]
TINY_ENCODERS = {
    "frozen_vit": "test_vit",
    "patch_vit": "test_vit",
    "hyperseg": "test_efficientnet",
    "dpt": "tu-test_vit",
}
# Prints the seconds for each picture of the last file, and the peak memory in MB on Linux.
RUNTIME = """
import re, sys, time
import numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], options)
for path in sys.argv[3:]:
    images, start = np.load(path, "r"), time.process_time()
    masks = [session.run(["mask"], {"image": np.array(image[None])})[0][0] for image in images]
    seconds = (time.process_time() - start) / len(images)
    np.save(path + ".mask.npy", masks)
print(seconds, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


def train_tiny(architecture: str, root: Path, steps: int, checkpoint: Path) -> None:
    torch.manual_seed(0)
    classes = open_dataset(root).classes
    spec = NetworkSpec(architecture, TINY_ENCODERS.get(architecture, "tu-test_resnet"), 0.1, 256)
    network = build_network(spec, len(classes))
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.5  # so that its statistics settle in few steps
    pixels = np.stack([read_image(path) for path in sorted(root.glob("test/images/*"))])
    masks = np.stack([Image.open(path) for path in sorted(root.glob("test/masks/*"))])
    images = Runner(network, spec.image_side_px).normalise(torch.from_numpy(pixels))
    truth = torch.from_numpy(masks).long()
    rarity = 1 / truth.flatten().bincount(minlength=len(classes)).clamp_min(1)
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    for _ in range(steps):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(images), truth, rarity).backward()
        optimiser.step()
    weights = {f"network.{name}": value for name, value in network.state_dict().items()}
    torch.save(
        {"segmenter": network_record(spec, classes, network), "state_dict": weights}, checkpoint
    )


def report(name: str, run: Path, pictures: list[Path], sizes: list[Size], scratch: Path) -> None:
    """Print a row: agreement at each size as mean (least), and what exporting and running cost."""
    start = time.process_time()
    export_onnx(run, scratch / "model.onnx")
    export_s = time.process_time() - start
    files = [scratch / f"{number}.npy" for number in range(len(sizes))]
    for size, file in zip(sizes, files, strict=True):
        np.save(file, [resize(read_image(path), size) for path in pictures])
    command = [sys.executable, "-c", RUNTIME, scratch / "model.onnx", torch.get_num_threads()]
    seconds, peak_mb = subprocess.check_output(list(map(str, [*command, *files]))).split()
    segmenter, cells = load_segmenter(run), []
    for file in files:
        expected = np.stack([segmenter.predict(image) for image in np.load(file)])
        shares = 100 * (np.load(f"{file}.mask.npy") == expected).mean((1, 2))
        cells.append(f"{shares.mean():.2f}" + f" ({shares.min():.2f})" * (len(shares) > 1))
    commonest = np.bincount(expected[:, ::8, ::8].ravel()).max() / expected[:, ::8, ::8].size
    cells += [f"{commonest:.0%}", f"{export_s:.0f}", f"{float(seconds):.2f}", peak_mb.decode()]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("pictures", nargs="?", type=Path)
    parser.add_argument("--count", type=int, default=6, help="Pictures, spread over the folder.")
    parser.add_argument("--architectures", nargs="+", default=get_args(Architecture))
    parser.add_argument("--steps", type=int, default=8)
    args = parser.parse_args()
    if args.run and not args.pictures:
        parser.error("a run needs a folder of pictures")
    sizes = "Own size | " * bool(args.run) + " | ".join(f"{w}×{h}" for w, h in SIZES)
    print(f"| Model | {sizes} | Commonest class | Export, CPU s | 4K, CPU s | Peak MB |")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if args.run:
            pictures = sorted(args.pictures.iterdir())
            chosen = pictures[:: max(len(pictures) // args.count, 1)][: args.count]
            height, width = read_image(chosen[0]).shape[:2]
            report(args.run.name, args.run, chosen, [(width, height), *SIZES], scratch)
            return
        root = write_pipeline_set(scratch / "demo", train=1, test=2, size=(128, 128))
        for architecture in args.architectures:
            train_tiny(architecture, root, args.steps, scratch / "tiny.ckpt")
            picture = min(root.glob("test/images/*"))
            report(architecture, scratch / "tiny.ckpt", [picture], SIZES, scratch)


if __name__ == "__main__":
    main()
