"""Decoder-only VLMs, such as SmolVLM and LLaVA. A frame is one tile; a clip is several images."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import psutil
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import (
    AutoModelForImageTextToText,
    AutoProcessor,
    GenerationConfig,
    PreTrainedConfig,
)

from everlearn.backbones.decoder_chat import Chat
from everlearn.backbones.decoder_families import FAMILIES
from everlearn.backbones.decoder_network import DecoderNetwork
from everlearn.backbones.devices import pick_device
from everlearn.backbones.runtimes import Tower
from everlearn.backbones.stock_layout import StockLayout, empty_model
from everlearn.backbones.tensor_files import TensorFiles
from everlearn.backbones.vlm import Hyperparameters, Network, Offset, shifted
from everlearn.domain.errors import BadInput, TooLarge
from everlearn.domain.kind import Encoder
from everlearn.domain.limits import GIB
from everlearn.domain.recipe import Depth
from everlearn.settings import Settings

# Above this many weights, a GPU serves in float16.
LARGE = 2_000_000_000


class DecoderVlm:
    defaults = Hyperparameters(
        epochs=3, learning_rate=3e-5, batch_size=8, lora_rank=16, lora_learning_rate=5e-4
    )

    def __init__(self, folder: Path, name: str, image_size: int, settings: Settings) -> None:
        self.folder = folder
        self._size = image_size
        self._plain = settings.runtime == "torch"
        self._device = pick_device(settings)
        self._base = base = _Pretrained(folder)
        self._shared: WeakValueDictionary[str, nn.Parameter] = WeakValueDictionary()
        self._processor = base.processor(image_size)
        images = self._processor.image_processor
        self.encoder: Encoder = Tower(
            f"{name}/{base.config.model_type}",
            partial(_ImageTower, base),
            image_size,
            tuple(images.image_mean),
            tuple(images.image_std),
            settings,
        )
        tower, connector = base.family.tower, base.family.connector
        self.shapes = {n: s for n, s in base.layout.shapes.items() if not n.startswith(tower)}
        # The vocabulary's rows stay: a task meets a few hundred of them.
        self.tuned = [n for n in self.shapes if ".layers." in n or n.startswith(connector)]
        self.lora_targets = [n for n in self.tuned if len(self.shapes[n]) == 2]

    @staticmethod
    def check(folder: Path, image_size: int | None) -> int:
        base = _Pretrained(folder)
        size = image_size or base.config.vision_config.image_size
        base.family.check_size(base.config, size)
        base.chat(base.processor(size), size)
        return size

    def anchor(self, name: str) -> Tensor:
        return self._base.tensor(name)

    def depth(self, name: str) -> Depth:
        if name.startswith(self._base.family.connector):
            return "late_encoder"
        quarter = max(1, self._base.config.text_config.num_hidden_layers // 4)
        block = re.search(r"\.layers\.(\d+)\.", name)
        return "early_decoder" if block and int(block[1]) < quarter else "other"

    def tokenize(self, answer: str) -> list[int]:
        return self._chat.answer(answer)

    def decode(self, tokens: Sequence[int]) -> str:
        return self._chat.decode(tokens)

    def for_training(self, offset: Offset, dtype: torch.dtype) -> Network:
        return self._network(lambda name: self._parameter(name, offset, dtype))

    def for_serving(self, offset: Offset) -> tuple[Network, int]:
        # Never bfloat16: θ0 lies on its grid, so a small offset would be rounded away.
        weights = sum(shape.numel() for shape in self.shapes.values())
        half = weights > LARGE and self._device.type == "cuda" and not self._plain
        dtype = torch.float16 if half else torch.float32
        if self._device.type == "cpu":
            _require_memory(dtype.itemsize * weights)
        own: list[int] = []

        def parameter(name: str) -> nn.Parameter:
            """Versions share the tensors that they leave alone."""
            if name not in offset and (shared := self._shared.get(name)) is not None:
                return shared
            made = self._parameter(name, offset, dtype)
            own.append(made.nbytes)
            return made if name in offset else self._shared.setdefault(name, made)

        return self._network(parameter), sum(own)

    def stock(self) -> tuple[Any, Any]:
        model = AutoModelForImageTextToText.from_pretrained(
            self.folder, dtype=torch.float32, trust_remote_code=False
        )
        model.generation_config.eos_token_id = sorted(self._chat.stops)
        return model, self._base.processor(self._size)

    @cached_property
    def _chat(self) -> Chat:
        return self._base.chat(self._processor, self._size)

    def _parameter(self, name: str, offset: Offset, dtype: torch.dtype) -> nn.Parameter:
        values = shifted(self.anchor(name), offset.get(name), dtype)
        return nn.Parameter(values.to(self._device), requires_grad=False)

    def _network(self, parameter: Callable[[str], nn.Parameter]) -> DecoderNetwork:
        model, family = empty_model(self.folder), self._base.family
        model.set_submodule(family.tower, nn.Identity())
        _fill(model, parameter, self._device)
        return DecoderNetwork(model, family.connector, self._chat, self._device)


class _Pretrained:
    """A folder that is known to hold a whole model of a supported family."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        stated = PreTrainedConfig.get_config_dict(folder)[0]
        if stated["model_type"] not in FAMILIES:
            raise _unsupported(
                f"Its architecture is {stated['model_type']!r}. Choose one of blip, "
                f"{', '.join(FAMILIES)}, such as HuggingFaceTB/SmolVLM-256M-Instruct."
            )
        if "quantization_config" in stated:
            raise _unsupported("Its weights are quantised. Choose the unquantised model.")
        self.family = FAMILIES[stated["model_type"]]
        try:
            model = empty_model(folder)
            self._files = TensorFiles(*sorted(folder.glob("model*.safetensors")))
        except (ValueError, KeyError, SafetensorError) as error:
            raise _unsupported(
                f"transformers cannot read it without remote code ({error}). "
                "Download or save it again."
            ) from error
        self.config = model.config
        self.layout = StockLayout(model)
        self._stored = {self.layout.name_of(stored): stored for stored in self._files}
        for name, shape in self.layout.shapes.items():
            if name not in self._stored or self._files.shape(self._stored[name]) != shape:
                raise _unsupported(
                    f"It has no safetensors weights that fit {name}. "
                    "Save it again with save_pretrained."
                )

    def tensor(self, name: str) -> Tensor:
        return self._files[self._stored[name]]

    def processor(self, size: int) -> Any:
        try:
            processor = AutoProcessor.from_pretrained(self.folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise _unsupported(
                f"Its processor cannot be read ({error}). Save the processor beside the model."
            ) from error
        if not hasattr(processor, "image_processor") or not processor.chat_template:
            raise _unsupported(
                "It has no processor with a chat template. Save one beside the model."
            )
        self.family.fit_processor(processor, self.config, size)
        return processor

    def chat(self, processor: Any, size: int) -> Chat:
        stops: int | list[int] = []
        if (self.folder / "generation_config.json").exists():
            stops = GenerationConfig.from_pretrained(self.folder).eos_token_id or []
        return Chat(processor, size, stops if isinstance(stops, list) else [stops])


class _ImageTower(nn.Module):
    def __init__(self, base: _Pretrained) -> None:
        super().__init__()
        self._base = base
        self.tower = empty_model(base.folder).get_submodule(base.family.tower)

        def parameter(name: str) -> nn.Parameter:
            values = base.tensor(f"{base.family.tower}.{name}").float()
            return nn.Parameter(values, requires_grad=False)

        _fill(self.tower, parameter, torch.device("cpu"))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        return self._base.family.features(self.tower, self._base.config, pixels)


def _fill(model: Any, parameter: Callable[[str], nn.Parameter], device: torch.device) -> None:
    """Give an empty model its weights, one at a time; tied ones stay tied."""
    # Buffers, such as rotary frequencies, are in no file: transformers computes them.
    for name, buffer in list(model.named_buffers()):
        _assign(model, name, torch.empty_like(buffer, device=device))
    model.initialize_weights()
    made = {placeholder: parameter(name) for name, placeholder in model.named_parameters()}
    for name, placeholder in list(model.named_parameters(remove_duplicate=False)):
        _assign(model, name, made[placeholder])


def _assign(model: nn.Module, name: str, tensor: Tensor) -> None:
    owner, _, attribute = name.rpartition(".")
    setattr(model.get_submodule(owner), attribute, tensor)


def _require_memory(nbytes: int) -> None:
    """A GPU that runs out raises an error; a CPU that does kills the server."""
    if nbytes > (total := psutil.virtual_memory().total):
        raise TooLarge(
            f"Answering with this backbone needs {nbytes / GIB:,.1f} GiB of memory, and this "
            f"machine has {total / GIB:,.1f}. Choose a smaller backbone, or a larger device.",
            code="out_of_memory",
        )


def _unsupported(cause: str) -> BadInput:
    return BadInput(f"This backbone is not supported. {cause}", code="unsupported_backbone")
