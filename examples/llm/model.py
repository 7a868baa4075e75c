"""Decodes a batch of prompts against a paged cache."""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import kernels
import torch
from checkpoint import Checkpoint
from torch import Tensor

# Calls a kernel with the arguments that follow it.
Launcher = Callable[..., Any]


class Sampling(NamedTuple):
    # 0 always picks the likeliest token.
    temperature: float = 0
    top_k: int = 50
    top_p: float = 1
    seed: int = 0


def _call(kernel: Any, *arguments: Any) -> Any:
    return kernel(*arguments)


class Batch:
    def __init__(self, model: Checkpoint, prompts: list[list[int]], new_tokens: int) -> None:
        self.model, self.prompts = model, prompts
        self.lengths = [len(prompt) for prompt in prompts]

        # Each sequence has the pages that it can fill. A server would hand them out as the sequences grow.
        counts = [math.ceil((length + new_tokens) / kernels.PAGE) for length in self.lengths]
        starts = [0, *accumulate(counts)]
        rows = [range(start, start + count) for start, count in zip(starts, counts, strict=False)]
        self.pages = self._integers([[*row, *[-1] * (max(counts) - len(row))] for row in rows])
        shape = (starts[-1], model.config["num_key_value_heads"], kernels.PAGE, model.config["head_dim"])
        self.is_exact = model.head.weight.dtype in (torch.float32, torch.float16)
        options: Any = {"dtype": torch.float32 if self.is_exact else torch.bfloat16, "device": model.norm.device}
        self.caches = [(torch.zeros(shape, **options), torch.zeros(shape, **options)) for _ in model.layers]

    def _integers(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self.model.norm.device)

    def _layers(self, run: Launcher, tokens: Tensor, positions: Tensor, sequences: Tensor, is_prefill: bool) -> Any:
        model, eps = self.model, float(self.model.config["rms_norm_eps"])
        # Many rows are bound by arithmetic, which is faster in bf16. One is bound by reading the weights.
        in_bf16 = is_prefill and not self.is_exact
        places = run(kernels.locate, positions, sequences, self.pages, model.frequencies)
        x = run(kernels.embed, tokens, model.norm, model.embedding.weight, model.embedding.scale)
        for layer, cache in zip(model.layers, self.caches, strict=True):
            qkv = run(kernels.norm_and_project, x, layer.attention_norm, eps, *layer.qkv, in_bf16)
            q = run(kernels.rotate_and_append, qkv, *places, *cache)
            if is_prefill:
                attended = run(kernels.attend_prompts, q, self.lengths, self.pages, *cache)
            else:
                attended = run(kernels.attend_next, q, positions, self.pages, *cache)
            run(kernels.add_projection, x, attended, *layer.output, in_bf16)
            both = run(kernels.norm_and_project, x, layer.mlp_norm, eps, *layer.gate_and_up, in_bf16)
            run(kernels.add_gated_projection, x, both, *layer.down, in_bf16)
        return x

    def _logits(self, run: Launcher, x: Tensor) -> Any:
        eps = float(self.model.config["rms_norm_eps"])
        return run(kernels.norm_and_project, x, self.model.norm, eps, *self.model.head, False)

    def prefill(self) -> Any:
        """The logits after each prompt. The prompts' tokens lie end to end, with no padding."""
        tokens = self._integers([token for prompt in self.prompts for token in prompt])
        positions = self._integers([position for length in self.lengths for position in range(length)])
        sequences = self._integers([number for number, length in enumerate(self.lengths) for _ in range(length)])
        x = self._layers(_call, tokens, positions, sequences, is_prefill=True)
        last_rows = self._integers([end - 1 for end in accumulate(self.lengths)])
        return self._logits(_call, kernels.select_rows(x, last_rows))

    def generate(self, sampling: Sampling) -> Iterator[list[int]]:
        """The next token of every sequence, again and again."""
        tokens, positions = self._integers([0] * len(self.lengths)), self._integers([n - 1 for n in self.lengths])
        temperature, top_k, top_p, seed = sampling

        def pick(logits: Tensor, step: int) -> list[int]:
            if temperature == 0:
                kernels.pick_likeliest(logits, tokens, positions)
            else:
                top = min(top_k, logits.size(1))
                kernels.sample(logits, tokens, positions, float(temperature), top, float(top_p), (seed << 32) + step)
            return tokens.tolist()

        yield pick(self.prefill(), 0)

        # Every later step has the same shapes and the same tensors. So the first makes plans, and the rest launch them.
        plans = []

        def plan(kernel: Any, *arguments: Any) -> Any:
            plans.append(kernel.plan(*arguments))
            return plans[-1]()

        sequences = self._integers(range(len(self.lengths)))
        logits = self._logits(plan, self._layers(plan, tokens, positions, sequences, is_prefill=False))
        for step in range(1, 1 << 32):
            yield pick(logits, step)
            for launch in plans:
                launch()
