"""Attention over ragged sequences and over a paged cache, beside a loop of PyTorch's scaled_dot_product_attention."""

import random
from functools import partial

import tileroll
import torch
import torch.nn.functional as F
from harness import Contest, Workloads, bytes_of, compare
from results import Result
from settings import Settings
from torch import Tensor

_RAGGED = """
name: ragged_attention
inputs:
  q: list {0}[G * H, T, D]
  k: list {0}[H, T, D]
  v: list {0}[H, T, D]
  G: int
compute: |
  y = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
outputs: [y]
"""

_PAGED = """
name: paged_decode
inputs:
  q: {0}[B, H, G, D]
  k_cache: {0}[P, H, 16, D]
  v_cache: {0}[P, H, 16, D]
  pages: i32[B, L]
  length: i32[B]
compute: |
  k = k_cache[pages].transpose(1, 2).flatten(2, 3)
  v = v_cache[pages].transpose(1, 2).flatten(2, 3)
  y = scaled_dot_product_attention(q, k, v, attn_mask=arange(16 * L) < length[:, None, None, None])
outputs: [y]
"""

_TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def _ragged(name: str, settings: Settings, type_name: str, lengths: list[int], heads: tuple[int, int, int]) -> Result:
    key_heads, group, size = heads
    q, k, v = (
        [settings.random(count, length, size, dtype=_TYPES[type_name]) for length in lengths]
        for count in (group * key_heads, key_heads, key_heads)
    )
    ours = partial(tileroll.compile(_RAGGED.format(type_name)), q=q, k=k, v=v, G=group)
    expected = ours()

    def loop() -> list[Tensor]:
        # With fewer than four axes PyTorch would not take its fused kernel.
        attend = partial(F.scaled_dot_product_attention, is_causal=True, enable_gqa=group > 1)
        return [attend(a[None], b[None], c[None])[0] for a, b, c in zip(q, k, v, strict=True)]

    operations = sum(2 * group * key_heads * size * length * (length + 1) for length in lengths)
    contest = Contest(name, settings, ours, bytes_of(q, k, v, expected), operations)
    contest.add("SDPA loop", lambda: loop, lambda work: compare(expected, work(), 2e-2))
    return contest.run()


def _paged(name: str, settings: Settings, type_name: str, lengths: list[int], heads: tuple[int, int, int]) -> Result:
    key_heads, group, size = heads
    count = -(-max(lengths) // 16)
    pages = torch.randperm(len(lengths) * count, device=settings.device).view(-1, count).int()
    q = settings.random(len(lengths), key_heads, group, size, dtype=_TYPES[type_name])
    caches = [settings.random(pages.numel(), key_heads, 16, size, dtype=q.dtype) for _ in "kv"]
    length = torch.tensor(lengths, dtype=torch.int32, device=settings.device)
    kernel = tileroll.compile(_PAGED.format(type_name))
    plan = kernel.plan(q=q, k_cache=caches[0], v_cache=caches[1], pages=pages, length=length)
    expected = plan()
    # The peer is spared the gathering: it gets each sequence's keys and values side by side.
    gathered = [
        [cache[own].transpose(0, 1).flatten(1, 2)[None, :, :end].contiguous() for cache in caches]
        for own, end in zip(pages, lengths, strict=True)
    ]

    def loop() -> Tensor:
        return torch.cat([F.scaled_dot_product_attention(q[b : b + 1], k, v) for b, (k, v) in enumerate(gathered)])

    contest = Contest(name, settings, plan, bytes_of(gathered), only_reads=True)
    contest.add("SDPA loop, not paged", lambda: loop, lambda work: compare(expected, work(), 2e-2))
    return contest.run()


def workloads(settings: Settings) -> Workloads:
    generator = random.Random(0)
    lengths = [generator.randint(16, settings.size(1500, 4096, 40)) for _ in range(8)]
    cached = [generator.randint(16, settings.size(8192, 16384, 64)) for _ in range(16)]
    for type_name in _TYPES:
        for label, heads in {"64": (8, 1, 64), "128_shared": (2, 4, 128)}.items():
            name = f"attention/ragged_{type_name}_{label}"
            yield name, partial(_ragged, name, settings, type_name, lengths, heads)
        for label, heads in {"64": (8, 1, 64), "128_shared": (8, 4, 128)}.items():
            name = f"attention/paged_{type_name}_{label}"
            yield name, partial(_paged, name, settings, type_name, cached, heads)
