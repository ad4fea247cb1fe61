"""Converts a tower to OpenVINO once, at the lowest precision whose features stay true."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import structlog
import torch
from filelock import FileLock
from PIL import Image, ImageOps
from torch import nn

from everlearn.backbones.devices import has_fast_bf16, has_fast_int8

MIN_COSINE = 0.998
log = structlog.get_logger()


@dataclass(frozen=True)
class Precision:
    int8: bool
    floats: str

    @property
    def name(self) -> str:
        return f"openvino-int8-{self.floats}" if self.int8 else f"openvino-{self.floats}"


class Graph:
    def __init__(self, file: Path, precision: Precision) -> None:
        # Activations are quantised token by token, so no image depends on its batch.
        options = {
            "INFERENCE_PRECISION_HINT": precision.floats,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 128 if precision.int8 else 0,
            "ENABLE_CPU_PINNING": False,  # a worker shares these cores
        }
        self._request = ov.Core().compile_model(file, "CPU", options).create_infer_request()
        self.runtime = precision.name
        self.nbytes = file.with_suffix(".bin").stat().st_size

    def run(self, frames: np.ndarray) -> np.ndarray:
        return self._request.infer(frames)[0]


def load_graph(folder: Path, build: Callable[[], nn.Module], size: int) -> Graph | None:
    """None if OpenVINO cannot run this tower faithfully."""
    precisions = _fastest_first()
    folder = folder / f"{ov.__version__.partition('/')[0]}-{precisions[0].name}"
    file, choice = folder / "tower.xml", folder / "choice"
    with FileLock(folder / "lock"):
        if not (choice.exists() and file.exists() and file.with_suffix(".bin").exists()):
            choice.unlink(missing_ok=True)
            choice.write_text(_convert(build(), size, precisions, file))
        chosen = choice.read_text()
        return next((Graph(file, each) for each in precisions if each.name == chosen), None)


def _fastest_first() -> list[Precision]:
    floats = ["bf16", "f32"] if has_fast_bf16(torch.device("cpu")) else ["f32"]
    weights = [True, False] if has_fast_int8() else [False]
    return [Precision(int8, each) for int8 in weights for each in floats]


def _convert(module: nn.Module, size: int, precisions: list[Precision], file: Path) -> str:
    probes = _probes(size)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            expected = module(probes).flatten(1)
            model = ov.convert_model(module, example_input=probes[:2], input=[[-1, size, size, 3]])
    except (RuntimeError, ov.frontend.OpConversionFailure) as error:
        log.warning("OpenVINO cannot convert this tower, so torch runs it", cause=str(error))
        return "torch"
    for precision in precisions:
        candidate = _with_int8_weights(model.clone()) if precision.int8 else model
        ov.save_model(candidate, file, compress_to_fp16=False)
        found = torch.from_numpy(Graph(file, precision).run(probes.numpy())).flatten(1)
        cosine = torch.cosine_similarity(found, expected).mean().item()
        log.info("tower converted", runtime=precision.name, cosine=round(cosine, 5))
        if cosine >= MIN_COSINE:
            return precision.name
    return "torch"


def _probes(size: int) -> torch.Tensor:
    """A photograph, a close-up, a blur and a grey: quantisation errs differently on each."""
    from matplotlib.cbook import get_sample_data

    photo = Image.open(get_sample_data("grace_hopper.jpg"))
    views = [photo, photo.crop((100, 350, 400, 600)), photo.reduce(12), ImageOps.grayscale(photo)]
    return torch.from_numpy(np.stack([view.convert("RGB").resize((size, size)) for view in views]))


def _with_int8_weights(model: ov.Model) -> ov.Model:
    """Store each linear layer as (uint8 − zero) × step by row, which the CPU plugin fuses."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
            continue
        source = node.input_value(1).get_node()
        if source.get_type_name() != "Constant" or len(source.shape) != 2:
            continue
        weight = source.data
        low = weight.min(axis=1, keepdims=True, initial=0)
        step = np.maximum(weight.max(axis=1, keepdims=True, initial=0) - low, 1e-12) / 255
        zero = np.round(-low / step)
        levels = (np.round(weight / step) + zero).clip(0, 255)
        stored = [
            ops.convert(ops.constant(part.astype(np.uint8)), "f32") for part in (levels, zero)
        ]
        restored = ops.multiply(ops.subtract(*stored), ops.constant(step.astype(np.float32)))
        node.input(1).replace_source_output(restored.output(0))
    return model
