"""Tiny real backbones with seeded random weights, and images that they can tell apart."""

import io
import json
import zipfile

import numpy as np
from PIL import Image

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 40),
    "blue": (30, 50, 220),
    "yellow": (230, 220, 30),
    "cyan": (30, 220, 220),
    "pink": (230, 60, 220),
    "white": (235, 235, 235),
    "black": (20, 20, 20),
}


def picture(colour, seed=0, size=32):
    """A noisy PNG of one colour; each seed gives another file."""
    noise = np.random.default_rng([seed, *COLOURS[colour]]).normal(0, 14, (size, size, 3))
    file = io.BytesIO()
    Image.fromarray((noise + COLOURS[colour]).clip(0, 255).astype("uint8")).save(file, "PNG")
    return file.getvalue()


def archive(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as bundle:
        for name, content in files.items():
            bundle.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def colour_task(labels, train=8, test=4, seed=0):
    """A classifier upload. `labels` lists colours, or maps each label to its colour."""
    colours = labels if isinstance(labels, dict) else {label: label for label in labels}
    return archive(
        {
            f"{'train' if n < train else 'test'}/{label}/{n}.png": picture(colour, seed + n)
            for label, colour in colours.items()
            for n in range(train + test)
        }
    )


def question_task(question, answers, train=8, test=4, seed=0):
    """A VQA upload. `answers` maps each colour to its answer."""
    files = {"train.jsonl": "", "test.jsonl": ""}
    for colour, answer in answers.items():
        for n in range(train + test):
            name = f"images/{colour}{n}.png"
            files[name] = picture(colour, seed + n)
            row = {"image": name, "question": question, "answer": answer}
            files["train.jsonl" if n < train else "test.jsonl"] += json.dumps(row) + "\n"
    return archive({name: content for name, content in files.items() if content})


def save_clip(folder, vision=None, **overrides):
    """Write an open_clip folder; a ViT unless `vision` says otherwise."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    config = {
        "embed_dim": 32,
        "vision_cfg": vision
        or {"image_size": 32, "layers": 3, "width": 48, "head_width": 16, "patch_size": 8},
        "text_cfg": {
            "context_length": 32,
            "vocab_size": 49408,
            "width": 32,
            "heads": 2,
            "layers": 1,
        },
        **overrides,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    torch.manual_seed(0)
    model = open_clip.create_model(f"local-dir:{folder}", load_weights=False)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return folder
