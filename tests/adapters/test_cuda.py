"""The GPU's own paths: 16-bit arithmetic, and running out of memory."""

import pytest
import torch

from everlearn.kinds.vqa.compute import Compute
from tests import tiny
from tests.learning.studio import Studio
from tests.tiny_decoders import save_llava, save_smolvlm
from tests.tiny_vqa import save_blip

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ANSWERS = {"red": "apple", "yellow": "sun"}
QUICK = {"learning_rate": 0.004, "epochs": 30, "batch_size": 16}


@pytest.mark.parametrize(
    ("save", "training"),
    [
        (tiny.save_clip, None),
        (save_blip, QUICK),
        (save_blip, QUICK | {"lora_rank": 8, "learning_rate": 0.01}),
        (save_smolvlm, QUICK),
        (save_llava, QUICK | {"lora_rank": 0}),
    ],
)
def test_what_a_gpu_learns_in_16_bits_a_cpu_serves(save, training, tmp_path):
    kind = "vqa" if training else "classifier"
    studio = Studio(tmp_path / "site", kind, str(save(tmp_path / "backbone")), **training or {})
    plain = studio.settings
    studio.settings = plain.model_copy(update={"runtime": "auto"})
    lesson = tiny.question_task("what is this?", ANSWERS) if training else tiny.colour_task(ANSWERS)
    studio.teach("t", lesson)
    assert studio.head.runtime in ("cuda-bf16", "cuda-fp16")
    assert studio.head.metrics.average == 100

    studio.settings = plain.model_copy(update={"device": "cpu"})
    examples = studio.examples("t", split="test")
    said = [each.answer if training else each.label for each in studio.ask(examples)]
    assert said == [example.target for example in examples]


def test_a_batch_that_does_not_fit_is_taken_in_pieces(settings):
    free, _ = torch.cuda.mem_get_info()

    def work(pieces):
        sizes = [len(range(32)[piece]) for piece in pieces]
        torch.empty(max(sizes) * free // 12, dtype=torch.uint8, device="cuda")
        return sizes

    assert Compute(settings).in_pieces(32, work) == [8] * 4
    torch.cuda.empty_cache()
