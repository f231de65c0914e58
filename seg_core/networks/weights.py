"""A network's weights in a model folder."""

from __future__ import annotations

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from seg_core.model.folder import FOREIGN_NETWORK, Model
from seg_core.networks.blocks import Network
from seg_core.networks.registry import create_network
from seg_core.support.atomic import write_atomically
from seg_core.support.errors import SegError, first_line


def read_weights(path: Path, content: bytes | None = None) -> dict[str, Tensor]:
    """`content` is the file's, where it has been read already."""
    if content is None and not path.is_file():
        raise SegError(f"{path}: no such file")
    try:
        return safetensors.torch.load_file(path) if content is None else safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise SegError(f"{path} is corrupt: {first_line(error)}") from None


def refuse_unsafe_unpickling(path: Path) -> None:
    """Before 2.6, a crafted file could run code even through torch's weights-only loader."""
    if torch.__version__ < "2.6":
        raise SegError(f"torch {torch.__version__} cannot read {path} safely; do this where torch is 2.6 or newer")


def stored_tensors(network: nn.Module, half: bool) -> dict[str, Tensor]:
    """`half` stores the convolutions, which are nearly all of the file, in 16 bits."""
    return {
        name: (tensor.half() if half and tensor.ndim == 4 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }


def save_weights(network: nn.Module, path: Path, half: bool = False) -> None:
    write_atomically(path, safetensors.torch.save(stored_tensors(network, half)))


def load_network(model: Model, content: bytes | None = None) -> Network:
    """In FP32 and evaluation mode, on the CPU."""
    if model.info.network == FOREIGN_NETWORK:
        raise SegError(f"{model.folder} was imported from ONNX and has no torch weights")
    network = create_network(model.info.network, len(model.info.classes), **model.info.options)
    try:
        network.load_state_dict(read_weights(model.weights_path, content))
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:160]
        raise SegError(f"{model.weights_path} does not fit the network and classes in model.json: {detail}") from None
    return network.eval()
