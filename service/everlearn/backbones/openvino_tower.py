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
from torch import nn

from everlearn.backbones.devices import has_fast_bf16, has_fast_int8
from everlearn.backbones.fidelity import Probe

log = structlog.get_logger()


@dataclass(frozen=True)
class Precision:
    name: str
    int8: float  # the share of the linear layers, counted from the last
    floats: str


# Some towers, BLIP's among them, amplify any rounding in their early layers.
_FASTEST_FIRST = [
    Precision("openvino-int8-bf16", 1, "bf16"),
    Precision("openvino-int8-f32", 1, "f32"),
    Precision("openvino-bf16", 0, "bf16"),
    Precision("openvino-half-int8-f32", 0.5, "f32"),
    Precision("openvino-f32", 0, "f32"),
]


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
    precisions = list(filter(_is_fast_here, _FASTEST_FIRST))
    folder = folder / f"{ov.__version__.partition('/')[0]}-{precisions[0].name}"
    file, choice = folder / "tower.xml", folder / "choice"
    with FileLock(folder / "lock"):
        if not (choice.exists() and file.exists() and file.with_suffix(".bin").exists()):
            choice.unlink(missing_ok=True)
            choice.write_text(_convert(build(), size, precisions, file))
        chosen = choice.read_text()
        return next((Graph(file, each) for each in precisions if each.name == chosen), None)


def _is_fast_here(precision: Precision) -> bool:
    floats = precision.floats == "f32" or has_fast_bf16(torch.device("cpu"))
    return floats and (not precision.int8 or has_fast_int8())


def _convert(module: nn.Module, size: int, precisions: list[Precision], file: Path) -> str:
    probe = Probe(lambda frames: module(torch.from_numpy(frames)).numpy(), size)
    try:
        with warnings.catch_warnings(action="ignore"):
            example = torch.from_numpy(probe.frames[:2])
            model = ov.convert_model(module, example_input=example, input=[[-1, size, size, 3]])
    except (RuntimeError, ov.frontend.OpConversionFailure) as error:
        log.warning("OpenVINO cannot convert this tower, so torch runs it", cause=str(error))
        return "torch"
    for precision in precisions:
        candidate = _with_int8_weights(model.clone(), precision.int8)
        ov.save_model(candidate, file, compress_to_fp16=False)
        if probe.passes(precision.name, Graph(file, precision).run):
            return precision.name
    return "torch"


def _with_int8_weights(model: ov.Model, share: float) -> ov.Model:
    """Store the last linear layers as (uint8 − zero) × step by row, which the CPU plugin fuses."""
    linears = [node for node in model.get_ordered_ops() if _is_linear(node)]
    for node in linears[round((1 - share) * len(linears)) :]:
        weight = node.input_value(1).get_node().data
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


def _is_linear(node: ov.Node) -> bool:
    if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
        return False
    weight = node.input_value(1).get_node()
    return weight.get_type_name() == "Constant" and len(weight.shape) == 2
