"""A tiny real BLIP with seeded random weights."""

import string

from tests.tiny import COLOURS

# With these `settings` it learns a `question_task` of a few colours in a second or two.
SETTINGS = {"learning_rate": 0.003, "epochs": 30, "batch_size": 8}

WORDS = "what which is the this it colour color shade yes no warm cold a of"


def save_blip(folder, seed=0):
    """Write a transformers folder. Its tokenizer spells any other ASCII word letter by letter."""
    import torch
    from transformers import (
        BertTokenizer,
        BlipConfig,
        BlipForQuestionAnswering,
        BlipImageProcessor,
        BlipProcessor,
    )

    characters = string.ascii_lowercase + string.digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]"]
    words = [*COLOURS, *WORDS.split(), *characters, *string.punctuation]
    pieces = [*special, *words, *(f"##{c}" for c in characters)]
    vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = BertTokenizer(vocabulary, model_input_names=["input_ids", "attention_mask"])
    pixels = BlipImageProcessor(size={"height": 32, "width": 32})
    BlipProcessor(pixels, tokenizer).save_pretrained(folder)

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = BlipConfig(
        text_config={
            **sizes,
            "num_hidden_layers": 2,
            "vocab_size": len(vocabulary),
            "max_position_embeddings": 128,
            "bos_token_id": vocabulary["[DEC]"],
            "sep_token_id": vocabulary["[SEP]"],
        },
        vision_config={**sizes, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
    )
    model = BlipForQuestionAnswering(config)
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if parameter.ndim > 1:  # at a scale that carries the image through to the answer
            parameter.data.copy_(noise * parameter[0].numel() ** -0.5)
        else:
            parameter.data.copy_(0.02 * noise + name.endswith("weight"))
    # So few dimensions could not otherwise make one token much likelier than the rest.
    model.text_decoder.cls.predictions.transform.LayerNorm.weight.data *= 2.5
    model.save_pretrained(folder)
    return folder
