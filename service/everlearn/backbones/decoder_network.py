"""A decoder-only VLM behind its image tower: the connector, then the language model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from everlearn.backbones.decoder_chat import Chat
from everlearn.domain.errors import BadInput


class DecoderNetwork:
    def __init__(self, module: Any, connector: str, chat: Chat, device: torch.device) -> None:
        self.module = module
        self._connector = module.get_submodule(connector)
        self._decoder = module.get_decoder()
        self._chat = chat
        self._device = device

    def log_likelihood(
        self, features: Sequence[ndarray], questions: Sequence[str], answers: Sequence[str]
    ) -> Tensor:
        prompts = [self._chat.prompt(q, len(f)) for q, f in zip(questions, features, strict=True)]
        replies = [self._chat.answer(answer) for answer in answers]
        pairs = list(zip(prompts, replies, strict=True))
        # Padding comes last, where causal attention never looks, so it needs no mask.
        inputs = self._embed([prompt + reply for prompt, reply in pairs], features)
        states = self._decoder(inputs_embeds=inputs, use_cache=False).last_hidden_state
        # The vocabulary is wide, so only the positions that predict the answer go through it.
        rows = [n for n, reply in enumerate(replies) for _ in range(len(reply) + 1)]
        columns = [len(prompt) - 1 + k for prompt, reply in pairs for k in range(len(reply) + 1)]
        targets = self._tensor([token for reply in replies for token in (*reply, self._chat.end)])
        logits = self.module.lm_head(states[rows, columns])
        losses = functional.cross_entropy(logits.float(), targets, reduction="none")
        each = losses.split([len(reply) + 1 for reply in replies])
        return -torch.stack([loss.sum() for loss in each])

    def generate(
        self, features: ndarray, question: str, max_tokens: int
    ) -> tuple[list[int], float]:
        inputs = self._embed([self._chat.prompt(question, len(features))], [features])
        cache = DynamicCache(config=self._decoder.config)
        tokens: list[int] = []
        likelihood = 0.0
        for _ in range(max_tokens):
            states = self._decoder(inputs_embeds=inputs, cache=cache, use_cache=True)
            logits = self.module.lm_head(states.last_hidden_state[:, -1])
            best, token = logits[0].float().log_softmax(0).max(0)
            likelihood += float(best)
            if int(token) in self._chat.stops:
                break
            tokens.append(int(token))
            inputs = self._decoder.get_input_embeddings()(token.view(1, 1))
        return tokens, likelihood

    def _embed(self, rows: Sequence[list[int]], features: Sequence[ndarray]) -> Tensor:
        """[n, longest, width], with each frame's tokens in the places that the prompt keeps."""
        longest, room = max(map(len, rows)), self._decoder.config.max_position_embeddings
        if longest > room:
            raise BadInput(
                f"The frames, the question and its answer take {longest:,} tokens, and this "
                f"backbone reads {room:,}. Shorten the text, or lower the setting `frames`.",
                code="too_long",
            )
        tokens = pad_sequence([self._tensor(row) for row in rows], True, self._chat.end)
        words = self._decoder.get_input_embeddings()(tokens)
        frames = torch.from_numpy(np.concatenate(features)).to(self._device, words.dtype)
        places = (tokens == self._chat.image_token).unsqueeze(-1)
        return words.masked_scatter(places, self._connector(frames).to(words.dtype))

    def _tensor(self, tokens: Sequence[int]) -> Tensor:
        return torch.tensor(tokens, device=self._device)
