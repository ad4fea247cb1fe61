"""Tiny real decoder-only VLMs with seeded random weights, written without a download."""

WORDS = (
    "what which is it this the a of in colour shape animal fruit sky grass sun sea how many "
    "red green blue yellow cyan pink white black yes no cat dog bird fish apple lime one two "
    "User Assistant USER ASSISTANT"
)
TEXT = {
    "model_type": "llama",
    "hidden_size": 48,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "initializer_range": 0.1,
}
VISION = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}
# The same turns as the real models' templates give.
SMOLVLM_TEMPLATE = (
    "<s>{% for turn in messages %}{{ turn.role | capitalize }}:"
    "{% for part in turn.content %}{% if part.type == 'image' %}<image>"
    "{% else %}{{ ' ' if loop.first }}{{ part.text }}{% endif %}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)
LLAVA_TEMPLATE = (
    "{% for turn in messages %}{{ turn.role | upper }}: "
    "{% for part in turn.content %}"
    "{{ '<image>\n' if part.type == 'image' else part.text + ' ' }}"
    "{% endfor %}{% endfor %}{{ 'ASSISTANT:' if add_generation_prompt }}"
)


def save_smolvlm(folder):
    from transformers import Idefics3Config, Idefics3ImageProcessor, Idefics3Processor

    marks = ["<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    tokenizer = _tokenizer(marks, eos="<end_of_utterance>", adds_bos=False)
    config = Idefics3Config(
        vision_config=VISION,
        text_config=_text_config(tokenizer),
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
    )
    images = Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = Idefics3Processor(
        images, tokenizer, image_seq_len=4, chat_template=SMOLVLM_TEMPLATE
    )
    return _save(folder, config, processor)


def save_llava(folder):
    """Unlike SmolVLM: a class token, an inner layer's features, tied embeddings, an added BOS."""
    from transformers import CLIPImageProcessor, LlavaConfig, LlavaProcessor

    tokenizer = _tokenizer([], eos="</s>", adds_bos=True)
    config = LlavaConfig(
        vision_config={"model_type": "clip_vision_model", **VISION},
        text_config=_text_config(tokenizer),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        image_seq_length=16,
        tie_word_embeddings=True,
    )
    processor = LlavaProcessor(
        CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=LLAVA_TEMPLATE,
    )
    return _save(folder, config, processor)


def _tokenizer(marks, *, eos, adds_bos):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<pad>", "<s>", "</s>", "<image>", *marks],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([f" {WORDS}"], trainer)
    if adds_bos:
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", bos_token="<s>", eos_token=eos
    )


def _text_config(tokenizer):
    marks = ("pad_token_id", "bos_token_id", "eos_token_id")
    return TEXT | {"vocab_size": len(tokenizer)} | {m: getattr(tokenizer, m) for m in marks}


def _save(folder, config, processor):
    import torch
    from transformers import AutoModelForImageTextToText

    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
