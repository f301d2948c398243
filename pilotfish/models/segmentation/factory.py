"""One factory for every network, and the one place that finds pretrained encoders."""

import pkgutil
from pathlib import Path
from typing import Any, Literal, get_args

import timm
from timm.models import VisionTransformer
from torch import nn

from pilotfish.datasets.classes import Classes
from pilotfish.errors import InputError
from pilotfish.models.segmentation.base import SegmentationNetwork
from pilotfish.models.segmentation.densenet import DenseNet56
from pilotfish.models.segmentation.frozen import FrozenViT, PatchViT
from pilotfish.models.segmentation.hyperseg import HyperSeg
from pilotfish.models.segmentation.own_module import OWN_MODULE, ModuleNetwork
from pilotfish.models.weights import fetch
from pilotfish.runs.checkpoints import SEGMENTER, NetworkSpec, SegmenterRecord
from pilotfish.utils.parts import build_part

SmpArchitecture = Literal[
    "unet",
    "unetplusplus",
    "manet",
    "linknet",
    "fpn",
    "pspnet",
    "pan",
    "deeplabv3",
    "deeplabv3plus",
    "upernet",
    "segformer",
    "dpt",
]
Architecture = Literal["frozen_vit", "patch_vit", "densenet56", "hyperseg", SmpArchitecture]

DEFAULT_ENCODERS: dict[str, str] = {
    **dict.fromkeys(get_args(SmpArchitecture), "tu-resnet18"),
    "dpt": "tu-vit_small_patch14_reg4_dinov2",
    "frozen_vit": "vit_small_patch14_reg4_dinov2",
    "patch_vit": "vit_small_patch14_reg4_dinov2",
    "densenet56": "",
    "hyperseg": "efficientnet_b1",
}


def network_record(
    spec: NetworkSpec, classes: Classes, network: SegmentationNetwork
) -> dict[str, Any]:
    """What a checkpoint stores beside the weights, as plain values."""
    mean, std = (tuple(map(float, values)) for values in (network.input_mean, network.input_std))
    return SEGMENTER.dump(SegmenterRecord(spec, classes.names, classes.labelmap, mean, std))


def rebuild_network(
    record: SegmenterRecord, module: nn.Module | None = None
) -> SegmentationNetwork:
    """A checkpoint's network, without its weights. A user's module must be given."""
    count = len(record.classes)
    network = (
        build_network(record.network, count) if module is None else ModuleNetwork(module, count)
    )
    network.input_mean, network.input_std = record.input_mean, record.input_std
    return network


def build_network(
    spec: NetworkSpec, num_classes: int, pretrained: bool = False, weights: Path | None = None
) -> SegmentationNetwork:
    """Build a network. A pretrained encoder comes from Hugging Face, or from the file `weights`."""
    if spec.architecture not in DEFAULT_ENCODERS:
        return _own_network(spec, num_classes)
    if spec.architecture == "densenet56":
        return DenseNet56(num_classes, spec.dropout)
    uses_smp = spec.architecture in get_args(SmpArchitecture)
    name = spec.encoder.removeprefix("tu-")
    options: dict[str, Any] = {}
    if not uses_smp or name != spec.encoder:
        if not timm.is_model(name):
            raise InputError(f"--model.encoder {spec.encoder} is not a timm model. Check the name.")
        if pretrained:
            options["pretrained_cfg_overlay"] = {"file": str(weights or _published(name))}
    elif weights:
        raise InputError(f"--model.weights needs a timm encoder. Use --model.encoder tu-{name}.")
    if weights and not weights.is_file():
        raise InputError(f"--model.weights {weights} does not exist. Give the encoder's file.")
    network: SegmentationNetwork
    try:
        if uses_smp:
            from pilotfish.models.segmentation.smp import SmpNetwork  # smp takes seconds to import

            published = "imagenet" if name == spec.encoder else True
            options |= {
                "encoder_name": spec.encoder,
                "encoder_weights": published if pretrained else None,
            }
            network = SmpNetwork(num_classes, spec.architecture, spec.dropout, options)
        elif spec.architecture == "hyperseg":
            network = HyperSeg(num_classes, name, pretrained=False, dropout=spec.dropout)
            if pretrained:
                network.encoder.load_state_dict(_encoder(name, options).state_dict())
        else:
            frozen = PatchViT if spec.architecture == "patch_vit" else FrozenViT
            network = frozen(num_classes, _transformer(name, options), spec.dropout)
        if (not uses_smp or name != spec.encoder) and (config := timm.get_pretrained_cfg(name)):
            network.input_mean, network.input_std = tuple(config.mean), tuple(config.std)
        return network
    except InputError:
        raise
    except Exception as error:  # three libraries and their downloaders, each with its own errors
        raise InputError(
            f"--model.encoder {spec.encoder} cannot be built for {spec.architecture}"
            f"{f' from {weights}' if weights else ''}: {str(error).partition(chr(10))[0][:200]} "
            f"Use another, such as {DEFAULT_ENCODERS[spec.architecture]}, or give its weights as "
            "--model.weights."
        ) from error


def _own_network(spec: NetworkSpec, num_classes: int) -> SegmentationNetwork:
    """A checkpoint can name any class, so none but a `SegmentationNetwork` is ever called."""
    if spec.architecture == OWN_MODULE:
        raise InputError(
            "This run trained a LightningModule of your own, which pilotfish cannot build. "
            "In Python, call load_segmenter(run, module=YourModule())."
        )
    try:
        found = pkgutil.resolve_name(spec.architecture)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"The network {spec.architecture} cannot be imported: {error}. Check the name, and "
            "work in the folder that holds its module."
        ) from error
    if not (isinstance(found, type) and issubclass(found, SegmentationNetwork)):
        raise InputError(f"{spec.architecture} must be a subclass of SegmentationNetwork.")
    part = {
        "class_path": spec.architecture,
        "init_args": {"num_classes": num_classes, **spec.init_args},
    }
    return build_part("--model.architecture", part, SegmentationNetwork, {})


def _published(name: str) -> Path:
    try:
        repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    except RuntimeError:  # an unknown tag after the dot
        repository = None
    if not repository:
        raise InputError(
            f"--model.encoder {name} has no published weights. Give a file as --model.weights, "
            "or set --model.pretrained false."
        )
    return fetch(repository, "model.safetensors", "--model.weights")


def _encoder(name: str, options: dict[str, Any], **shape: bool) -> nn.Module:
    return timm.create_model(name, bool(options), num_classes=0, **options, **shape)  # type: ignore[arg-type]


def _transformer(name: str, options: dict[str, Any]) -> VisionTransformer:
    if not timm.models.is_model_in_modules(name, ["vision_transformer", "deit"]):
        raise InputError(
            f"--model.encoder {name} is not a plain vision transformer, which frozen_vit needs. "
            "To fine-tune it, add --config al_pipeline_smp.yaml and name it tu-" + name + "."
        )
    encoder = _encoder(name, options, dynamic_img_size=True)
    assert isinstance(encoder, VisionTransformer)
    return encoder
