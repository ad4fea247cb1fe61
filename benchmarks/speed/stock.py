"""The default backbones as their own libraries load them, and plain loops that train them."""

import os
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image

from everlearn.backbones import sources
from everlearn.backbones.catalog import default_backbone
from everlearn.methods.classifier_presets import GEOSTACK
from everlearn.methods.geostack import info_nce, orthogonality_error

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Folders of the same architectures can stand in where the hub cannot be reached.
CLIP = os.environ.get("BENCHMARK_CLIP") or default_backbone("classifier")
BLIP = os.environ.get("BENCHMARK_BLIP") or default_backbone("vqa")
Rows = Sequence[dict[str, Any]]


def load_clip() -> tuple[Any, Any, Any]:
    import open_clip

    name = f"local-dir:{sources.folder(CLIP, sources.pin(CLIP))}"
    model, preprocess = open_clip.create_model_from_pretrained(name, device=DEVICE)
    return model.eval().requires_grad_(False), preprocess, open_clip.get_tokenizer(name)


def load_blip() -> tuple[Any, Any]:
    from transformers import BlipForQuestionAnswering, BlipProcessor

    folder = sources.folder(BLIP, sources.pin(BLIP))
    model: Any = BlipForQuestionAnswering.from_pretrained(folder)
    return model.to(DEVICE).eval(), BlipProcessor.from_pretrained(folder)


def _pictures(rows: Rows) -> list[Image.Image]:
    return [Image.open(row["image"]).convert("RGB") for row in rows]


def papers_loop(clip: tuple[Any, Any, Any], train: Rows, test: Rows) -> float:
    """Train a GeoLayer, encoding the images in every epoch, and score it."""
    model, preprocess, tokenizer = clip
    labels = sorted({row["label"] for row in train})
    prompts = tokenizer([f"a photo of a {label}." for label in labels]).to(DEVICE)
    texts, schedule = model.encode_text(prompts, normalize=True), GEOSTACK.schedule
    weight = torch.eye(texts.shape[1], device=DEVICE, requires_grad=True)
    optimizer = torch.optim.AdamW([weight], schedule.learning_rate, weight_decay=0.1)

    def batches(rows: Rows) -> Any:
        for batch in torch.randperm(len(rows)).split(schedule.batch_size):
            chosen = [rows[n] for n in batch.tolist()]
            images = torch.stack(list(map(preprocess, _pictures(chosen)))).to(DEVICE)
            embeddings = torch.nn.functional.normalize(model.encode_image(images) @ weight.triu())
            yield (
                embeddings,
                torch.tensor([labels.index(row["label"]) for row in chosen]).to(DEVICE),
            )

    for _ in range(schedule.epochs):
        for images, targets in batches(train):
            alignment = info_nce(images, texts[targets], 100)
            optimizer.zero_grad()
            (0.01 * alignment + 0.99 * orthogonality_error(weight.triu())).backward()
            torch.nn.utils.clip_grad_norm_(weight, 1.0)
            optimizer.step()
    right = [((images @ texts.T).argmax(1) == targets).sum() for images, targets in batches(test)]
    return float(sum(right)) / len(test)


def plain_fine_tuning(blip: tuple[Any, Any], train: Rows, epochs: int, size: int) -> None:
    model, processor = blip
    model.train().vision_model.requires_grad_(False)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 3e-5)
    square = {"height": size, "width": size}
    for _ in range(epochs):
        for batch in torch.randperm(len(train)).split(16):
            rows = [train[n] for n in batch.tolist()]
            questions, answers = (
                processor.tokenizer([row[field] for row in rows], padding=True, return_tensors="pt")
                for field in ("question", "answer")
            )
            pixels = processor.image_processor(_pictures(rows), size=square, return_tensors="pt")
            inputs = {
                "pixel_values": pixels.pixel_values,
                "input_ids": questions.input_ids,
                "attention_mask": questions.attention_mask,
                "decoder_input_ids": answers.input_ids,
                "labels": answers.input_ids.masked_fill(answers.attention_mask == 0, -100),
            }
            on_device = {name: tensor.to(DEVICE) for name, tensor in inputs.items()}
            optimizer.zero_grad()
            model(**on_device, interpolate_pos_encoding=True).loss.backward()
            optimizer.step()
    model.cpu()  # waits for the device
