"""Tensors to and from blobs."""

from safetensors.torch import load, save
from torch import Tensor

from everlearn.storage import Blobs


def dump_tensors(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return save({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, metadata)


def read_tensors(blobs: Blobs, digest: str) -> dict[str, Tensor]:
    return load(blobs.read(digest))


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
