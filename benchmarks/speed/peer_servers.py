"""The stock libraries in fp32 behind LitServe: python -m benchmarks.speed.peer_servers clip PORT"""

import io
import sys
from typing import Any

import litserve
import torch
from fastapi import Request
from PIL import Image

from benchmarks.speed.stock import DEVICE, load_blip, load_clip

LABELS = ["cardboard", "glass", "metal", "paper", "plastic", "trash"]


def _picture(request: Any) -> Image.Image:
    return Image.open(io.BytesIO(request["image"].file.read())).convert("RGB")


class Clip(litserve.LitAPI):
    @torch.no_grad()
    def setup(self, device: str) -> None:
        self.model, self.preprocess, tokenizer = load_clip()
        prompts = tokenizer([f"a photo of a {label}." for label in LABELS]).to(DEVICE)
        self.texts = self.model.encode_text(prompts, normalize=True)

    def decode_request(self, request: Request) -> torch.Tensor:
        return self.preprocess(_picture(request))

    @torch.inference_mode()
    def predict(self, images: torch.Tensor) -> list[list[float]]:
        embeddings = self.model.encode_image(images.to(DEVICE), normalize=True)
        return (100 * embeddings @ self.texts.T).softmax(dim=1).tolist()

    def encode_response(self, scores: list[float]) -> dict[str, float]:
        return dict(zip(LABELS, scores, strict=True))


class Blip(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.model, self.processor = load_blip()

    def decode_request(self, request: Request) -> Any:
        return self.processor(_picture(request), request["question"], return_tensors="pt")

    @torch.inference_mode()
    def predict(self, inputs: Any) -> Any:
        return self.model.generate(**inputs.to(DEVICE), max_new_tokens=20)[0]

    def encode_response(self, tokens: Any) -> dict[str, str]:
        return {"answer": self.processor.decode(tokens, skip_special_tokens=True)}


if __name__ == "__main__":
    peer, port = sys.argv[1:]
    batch = 64 if DEVICE == "cuda" else 8
    api = Clip(max_batch_size=batch, batch_timeout=0.002) if peer == "clip" else Blip()
    server = litserve.LitServer(api, devices=1, timeout=False)
    server.run(host="127.0.0.1", port=int(port), generate_client_file=False, log_level="warning")
