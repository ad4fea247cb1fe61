"""A frozen image tower, on the fastest runtime here that keeps its features true."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn

from everlearn.backbones.devices import has_fast_bf16, pick_device
from everlearn.backbones.fidelity import Encode, Probe
from everlearn.backbones.heap import trim_heap
from everlearn.domain.record import fingerprint
from everlearn.settings import Settings


@dataclass(frozen=True)
class Engine:
    runtime: str
    run: Encode
    nbytes: int


class FromPixels(nn.Module):
    """Puts the normalisation inside the graph, so that every runtime takes bytes."""

    mean: Tensor
    std: Tensor

    def __init__(self, tower: nn.Module, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.tower = tower
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.tower((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std)


class Tower:
    """An `Encoder`. It loads on first use; `name` identifies the revision and the module."""

    def __init__(
        self,
        name: str,
        build: Callable[[], nn.Module],
        size: int,
        mean: Sequence[float],
        std: Sequence[float],
        settings: Settings,
    ) -> None:
        self.size = size
        self._name = fingerprint(name, size, mean, std)
        self._build = lambda: FromPixels(build(), mean, std).eval().requires_grad_(False)
        self._settings = settings
        self._device = pick_device(settings)
        self.batch_size = 64 if self._device.type == "cuda" else 8
        self._lock = threading.Lock()
        self._loaded: Engine | None = None

    @property
    def runtime(self) -> str:
        return self._engine.runtime

    @property
    def key(self) -> str:
        return f"{self._name[:32]}-{self.runtime}"

    @property
    def nbytes(self) -> int:
        return self._engine.nbytes

    def encode(self, pixels: Sequence[np.ndarray]) -> list[np.ndarray]:
        frames, engine = np.concatenate(pixels), self._engine
        with self._lock:
            starts = range(0, len(frames), self.batch_size)
            features = np.concatenate([engine.run(frames[n : n + self.batch_size]) for n in starts])
        # A grid of tokens is a thousand times a vector's size, so it is worth halving.
        dtype = np.float16 if features.ndim > 2 else np.float32
        ends = np.cumsum([len(media) for media in pixels])
        return [media.astype(dtype) for media in np.split(features, ends[:-1])]

    @property
    def _engine(self) -> Engine:
        if self._loaded is None:
            with self._lock:
                self._loaded = self._loaded or self._load()
            trim_heap()  # of what a conversion needed
        return self._loaded

    def _load(self) -> Engine:
        tuned = self._settings.runtime == "auto"
        if tuned and self._device.type == "cpu" and find_spec("openvino"):
            from everlearn.backbones.openvino_tower import load_graph

            folder = self._settings.cache / "graphs" / self._name
            if graph := load_graph(folder, self._build, self.size):
                return Engine(graph.runtime, graph.run, graph.nbytes)
        module = self._build().to(self._device)
        exact = _torch_engine(module, self._device, "fp32")
        if tuned and (names := _fast_floats(self._device)):
            probe = Probe(exact.run, self.size)
            engines = (_torch_engine(module, self._device, name) for name in names)
            return next((each for each in engines if probe.passes(each.runtime, each.run)), exact)
        return exact


def _fast_floats(device: torch.device) -> list[str]:
    return ["bf16"] * has_fast_bf16(device) + ["fp16"] * (device.type == "cuda")


def _torch_engine(module: nn.Module, device: torch.device, floats: str) -> Engine:
    half = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(floats)

    def run(frames: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), torch.autocast(device.type, half, enabled=bool(half)):
            return module(torch.from_numpy(frames).to(device)).float().cpu().numpy()

    runtime = f"{'cuda' if device.type == 'cuda' else 'torch'}-{floats}"
    return Engine(runtime, run, sum(weight.nbytes for weight in module.parameters()))
