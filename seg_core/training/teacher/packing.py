"""A sanet-large in one small file: all but its frozen transformer, which is downloaded and checked against a digest."""

from __future__ import annotations

import hashlib
from pathlib import Path

import safetensors.torch

from seg_core.model.folder import ModelInfo
from seg_core.networks.encoders import timm_model
from seg_core.networks.sanet_large import SANetLarge, SANetLargeOptions
from seg_core.networks.weights import read_weights, stored_tensors
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError
from seg_core.support.settings import parse_yaml, validate

FROZEN = "frozen."
INFO_KEY = "model"
DIGEST_KEY = "encoder_sha256"


def _frozen_digest(network: SANetLarge) -> str:
    digest = hashlib.sha256()
    for _, tensor in sorted(network.frozen.state_dict().items()):
        digest.update(tensor.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()


def pack(network: SANetLarge, info: ModelInfo, path: Path) -> None:
    trained = {name: tensor for name, tensor in stored_tensors(network, True).items() if not name.startswith(FROZEN)}
    metadata = {INFO_KEY: info.model_dump_json(), DIGEST_KEY: _frozen_digest(network)}
    write_atomically(path, safetensors.torch.save(trained, metadata))


def metadata_of(path: Path) -> dict[str, str]:
    read_weights(path)  # Names a missing or corrupt file.
    with safetensors.safe_open(path, "pt") as stored:
        return stored.metadata() or {}


def packed_info(path: Path) -> ModelInfo:
    return validate(ModelInfo, parse_yaml(metadata_of(path).get(INFO_KEY, ""), path), path)


def unpack(path: Path) -> tuple[SANetLarge, ModelInfo]:
    """Downloads the transformer, unless Hugging Face's cache has it."""
    info = packed_info(path)
    options = validate(SANetLargeOptions, info.options, path)
    downloaded = timm_model(options.encoder, True, num_classes=0).state_dict()
    network = SANetLarge(len(info.classes), options, pretrained=False)
    try:
        network.load_state_dict({**read_weights(path), **{f"{FROZEN}vit.{k}": v for k, v in downloaded.items()}})
    except RuntimeError:
        raise SegError(f"{path} does not fit the network that it names; copy or install it again") from None
    if _frozen_digest(network) != metadata_of(path).get(DIGEST_KEY):
        raise SegError(
            f"the downloaded {options.encoder} differs from the one that {path.name} was trained on; "
            "delete it from ~/.cache/huggingface/hub and try again"
        )
    return network.eval(), info
