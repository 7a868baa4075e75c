"""Every operation of the model. Activations are f32, with a row for each token of every sequence."""

import math
from typing import Annotated, Any

import tileroll
import torch
import torch.nn.functional as F

Tensor = Any
Tensors = Any  # a list, of which the function sees one item
PAGE = 16  # tokens in a page of the cache
GROUP = 128  # 4-bit weights that share a scale. They are the nibbles of 16 words, each word's 16 columns apart.


@tileroll.kernel
def join(parts: Tensors) -> Tensor:
    return torch.cat(parts)


@tileroll.kernel
def convert(matrices: Tensors, dtype: torch.dtype) -> Tensor:
    return matrices.to(dtype)


@tileroll.kernel
def quantize_to_8_bits(matrices: Tensors) -> Tensor:
    scale = matrices.float().abs().amax(-1, keepdim=True).clamp_min(1e-30) / 127
    return (matrices / scale).round().to(torch.int8), scale


@tileroll.kernel
def quantize_to_4_bits(matrices: Tensors) -> Tensor:
    groups = F.pad(matrices.float(), (0, -matrices.size(1) % GROUP)).unflatten(1, (-1, 8, 16))
    scale = groups.abs().amax((2, 3), keepdim=True).clamp_min(1e-30) / 7.49
    nibbles = (groups / scale).round().int() & 15
    return (nibbles << (28 - nibble_shifts())).sum(2, dtype=torch.int32), scale.flatten(1)


def nibble_shifts() -> Tensor:
    """What brings each nibble to the top of its word."""
    return 4 * torch.arange(8, dtype=torch.int32)[:, None]


def dequantized(weight: Tensor, scale: Tensor) -> Tensor:
    """A function that is no kernel is inlined into those that call it. This one then works in registers."""
    if scale is None:
        return weight
    if weight.ndim == 2:
        return weight.float() * scale
    # Sizes are symbolic unless the code names them, and unpacking is fast only if this one is known.
    words = weight.expand(-1, -1, 16)
    codes = words[:, :, None] << nibble_shifts() >> 28
    return (codes.float() * scale[:, :, None, None]).flatten(1)


def linear(x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, in_bf16: bool) -> Tensor:
    # A scale for a whole row can wait until the row has been added up.
    matrix = dequantized(weight, scale) if weight.ndim == 3 else weight
    if weight.ndim == 3:
        x = F.pad(x, (0, matrix.size(1) - x.size(1)))
    y = x.bfloat16() @ matrix.bfloat16().T if in_bf16 else x @ matrix.float().T
    if scale is not None and weight.ndim == 2:
        y = y * scale.T
    return y if bias is None else y + bias


@tileroll.kernel
def embed(tokens: Tensor, norm: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    return dequantized(weight, scale)[tokens, : norm.size(0)].float()


@tileroll.kernel
def norm_and_project(
    x: Tensor, norm: Tensor, eps: float, weight: Tensor, scale: Tensor, bias: Tensor, in_bf16: bool
) -> Tensor:
    normed = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * norm
    return linear(normed, weight, scale, bias, in_bf16).float()


@tileroll.kernel(inplace=["residual"])
def add_projection(residual: Tensor, x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, in_bf16: bool) -> None:
    residual += linear(x, weight, scale, bias, in_bf16)


@tileroll.kernel(inplace=["residual"])
def add_gated_projection(
    residual: Tensor,
    gate_and_up: Annotated[Tensor, "f32[T, 2 * F]"],
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    in_bf16: bool,
) -> None:
    gate, up = gate_and_up.chunk(2, -1)
    residual += linear(F.silu(gate) * up, weight, scale, bias, in_bf16)


def rotated(x: Tensor, angles: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    cos, sin = angles[:, None, 0], angles[:, None, 1]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


@tileroll.kernel
def locate(positions: Tensor, sequences: Tensor, pages: Tensor, frequencies: Tensor) -> Tensor:
    """For each token: its rotation, and its page of the cache and its place there."""
    angles = positions[:, None] * frequencies
    return torch.stack([angles.cos(), angles.sin()], 1), pages[sequences, positions // PAGE], positions % PAGE


@tileroll.kernel(inplace=["keys", "values"])
def rotate_and_append(
    qkv: Annotated[Tensor, "f32[T, (H + 2 * K) * 2 * D]"],
    angles: Annotated[Tensor, "f32[T, 2, D]"],
    page: Annotated[Tensor, "[T]"],
    place: Annotated[Tensor, "[T]"],
    keys: Annotated[Tensor, "[P, K, 16, 2 * D]"],
    values: Annotated[Tensor, "[P, K, 16, 2 * D]"],
) -> Tensor:
    heads = qkv.unflatten(1, (-1, keys.size(3)))
    shared = keys.size(1)
    q, k, v = heads.split([heads.size(1) - 2 * shared, shared, shared], 1)
    keys[page, :, place] = rotated(k, angles)
    values[page, :, place] = v
    return rotated(q, angles)


def attend(q: Tensor, pages: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """The queries of one sequence, [tokens, heads, width], against its pages. Those past a position are never read."""
    k, v = keys[pages].transpose(-4, -3).flatten(-3, -2), values[pages].transpose(-4, -3).flatten(-3, -2)
    grouped = q.unflatten(-2, (keys.size(1), -1)).transpose(-4, -3)
    scores = grouped @ k[..., None, :, :].float().mT / math.sqrt(q.size(-1))
    scores = torch.where(torch.arange(k.size(-2)) <= positions[..., None, :, None, None], scores, -math.inf)
    return (scores.softmax(-1) @ v[..., None, :, :].float()).transpose(-4, -3).flatten(-3)


@tileroll.kernel
def attend_prompts(
    q: Annotated[Tensor, "f32[T, K * G, D]"],
    lengths: list[int],
    pages: Tensor,
    keys: Annotated[Tensor, "[P, K, 16, D]"],
    values: Annotated[Tensor, "[P, K, 16, D]"],
) -> Tensor:
    prompt = q.split(lengths)
    return torch.cat(attend(prompt, pages.unbind(), torch.arange(prompt.size(0)), keys, values))


@tileroll.kernel
def attend_next(
    q: Annotated[Tensor, "f32[B, K * G, D]"],
    positions: Annotated[Tensor, "[B]"],
    pages: Annotated[Tensor, "[B, L]"],
    keys: Annotated[Tensor, "[P, K, 16, D]"],
    values: Annotated[Tensor, "[P, K, 16, D]"],
) -> Tensor:
    return attend(q[:, None], pages, positions[:, None], keys, values)[:, 0]


@tileroll.kernel
def select_rows(x: Tensor, rows: Tensor) -> Tensor:
    return x[rows]


@tileroll.kernel(inplace=["tokens", "positions"])
def pick_likeliest(logits: Tensor, tokens: Tensor, positions: Tensor) -> None:
    tokens[...] = logits.argmax(-1)
    positions += 1


@tileroll.kernel(inplace=["tokens", "positions"])
def sample(
    logits: Tensor, tokens: Tensor, positions: Tensor, temperature: float, top_k: int, top_p: float, seed: int
) -> None:
    best, candidates = logits.topk(top_k)
    weights = (best / temperature).softmax(-1)
    is_kept = weights.cumsum(-1) - weights < top_p
    # The first of exponential clocks to ring is a draw from their rates.
    times = -weights.rand_like(seed=seed).log() / weights
    tokens[...] = candidates.gather(1, torch.where(is_kept, times, math.inf).argmin(-1, keepdim=True))[:, 0]
    positions += 1
