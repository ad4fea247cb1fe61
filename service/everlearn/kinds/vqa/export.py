"""A version as a transformers folder, and a task as an expert that another site can upload."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from everlearn.backbones.tensor_files import TensorFiles, write_offset
from everlearn.backbones.vlm import Offset, Vlm, shifted
from everlearn.domain.recipe import Recipe
from everlearn.kinds.cards import write_card
from everlearn.kinds.vqa.predictor import SPARE_TOKENS

TASK_VECTOR = "everlearn-task-vector"

_USAGE = """
Run this in the folder. It needs transformers, torch, torchvision and Pillow.

```python
import json
from pathlib import Path

from PIL import Image, ImageOps
from transformers import AutoProcessor, {loader}

model = {loader}.from_pretrained(".")
processor = AutoProcessor.from_pretrained(".")
spellings = json.loads(Path("everlearn.json").read_bytes())["spellings"]


def answer(file, question):
    image = ImageOps.exif_transpose(Image.open(file)).convert("RGB"){squaring}{asking}
    text = processor.decode(tokens, skip_special_tokens=True).strip()
    return spellings.get(text, text)
```

`spellings` gives a taught answer back as it was written, where the tokenizer changes it.
"""
_SQUARING = {
    "squash": "",
    "crop": "\n    image = ImageOps.fit(image, ({0}, {0}))",
    "pad": "\n    image = ImageOps.pad(image, ({0}, {0}))",
}
_ASK_BLIP = """
    inputs = processor(image, question, return_tensors="pt")
    tokens = model.generate(**inputs, max_new_tokens={0})[0, 1:]"""
_ASK_DECODER = """
    content = [{{"type": "image", "image": image}}, {{"type": "text", "text": question}}]
    inputs = processor.apply_chat_template(
        [{{"role": "user", "content": content}}],
        add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
    )
    tokens = model.generate(**inputs, do_sample=False, max_new_tokens={0})
    tokens = tokens[0, inputs.input_ids.shape[1] :]"""


def export_model(
    vlm: Vlm,
    recipe: Recipe,
    offset: Offset,
    answers: Sequence[str],
    card: dict[str, Any],
    into: Path,
) -> None:
    """θ̄ = θ0 + offset, in float32: 16 bits would round much of the offset away."""
    model, processor = vlm.stock()
    for name in offset:
        weight = model.get_parameter(name)
        weight.data = shifted(weight.data, offset[name], torch.float32)
    model.save_pretrained(into)
    processor.save_pretrained(into)

    tokens = {answer: vlm.tokenize(answer) for answer in answers}
    # As the stock tokenizer would write each answer; the most common spelling wins.
    spellings = {processor.decode(tokens[answer]).strip(): answer for answer in reversed(answers)}
    asking = _ASK_BLIP if model.config.model_type == "blip" else _ASK_DECODER
    usage = _USAGE.format(
        loader=type(model).__name__,
        squaring=_SQUARING[recipe.settings.resize].format(vlm.encoder.size),
        asking=asking.format(max(map(len, tokens.values()), default=0) + SPARE_TOKENS),
    )
    write_card(into, card, "transformers", usage, spellings=spellings)


def export_expert(recipe: Recipe, vector: TensorFiles, task: str, into: Path) -> None:
    notes = {
        "content": TASK_VECTOR,
        "backbone": recipe.backbone,
        "revision": recipe.revision,
        "task": task,
    }
    write_offset(into, {name: vector.shape(name) for name in vector}, vector.__getitem__, notes)
