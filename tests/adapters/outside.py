"""What a user does without the service, with transformers and PEFT alone."""

import re
from contextlib import chdir

import peft
import torch
from PIL import Image
from transformers import BlipForQuestionAnswering, BlipProcessor


def fine_tune_blip(backbone, folder, rows, into, *, lora, epochs=2, batch=8, size=224):
    torch.manual_seed(0)
    model = BlipForQuestionAnswering.from_pretrained(backbone)
    processor = BlipProcessor.from_pretrained(backbone)
    model.vision_model.requires_grad_(False)
    trained = model
    if lora:
        linears = r"text_.*\.layer\..*\.(query|key|value|dense)"
        trained = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules=linears))

    def see(row):
        image = Image.open(folder / row["image"]).convert("RGB").resize((size, size))
        pixels = processor.image_processor(image, do_resize=False, return_tensors="pt")
        return model.vision_model(**pixels, interpolate_pos_encoding=True).last_hidden_state

    def loss(some):
        questions, answers = (
            processor.tokenizer([rows[n][key] for n in some], padding=True, return_tensors="pt")
            for key in ("question", "answer")
        )
        answers.input_ids[:, 0] = model.decoder_start_token_id
        read = model.text_encoder(
            questions.input_ids, questions.attention_mask, encoder_hidden_states=seen[some]
        )
        return model.text_decoder(
            answers.input_ids,
            encoder_hidden_states=read.last_hidden_state,
            encoder_attention_mask=questions.attention_mask,
            labels=answers.input_ids.masked_fill(answers.attention_mask == 0, -100),
        ).loss

    precision = torch.autocast("cpu", torch.bfloat16, enabled=lora)
    with precision:
        seen = torch.cat([see(row) for row in rows])
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, 2e-3 if lora else 5e-5, fused=True)
    batches = [some for _ in range(epochs) for some in torch.randperm(len(rows)).split(batch)]
    decay = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, len(batches))
    for some in batches:
        precision(loss)(some).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        optimiser.zero_grad()
        decay.step()
    trained.save_pretrained(into)


def run_card(folder):
    """Run the code in an export's model card, and give what it defines."""
    code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    assert "import everlearn" not in code
    names = {}
    with chdir(folder):
        exec(code, names)
    return names
