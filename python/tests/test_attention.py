"""Attention as people write it, against the same text in PyTorch. None of these may store its scores."""

import math
import textwrap

import pytest
import tileroll
import torch
import torch.nn.functional as F

SCORES = "s = q @ k.mT * 0.25\n"
PLACES = "i = torch.arange(T)[:, None] + S - T\nj = torch.arange(S)\n"
CAUSAL = SCORES + PLACES + "s = s.masked_fill(j > i, -math.inf)\n"
WEIGHED = "y = torch.softmax(s, -1) @ v"
# Each with its number of launches.
FORMS = {
    "plain": (SCORES + WEIGHED, 1),
    "sdpa": ("y = F.scaled_dot_product_attention(q, k, v, is_causal=True)", 1),
    "sdpa with a bias": ("y = F.scaled_dot_product_attention(q, k, v, bias, scale=0.1)", 1),
    "sdpa with rows that see nothing": ("y = F.scaled_dot_product_attention(q, k, v, doc[:, None] == 1 + key_doc)", 1),
    "shared heads": ("y = F.scaled_dot_product_attention(q, k[:1], v[:1], is_causal=True, enable_gqa=True)", 1),
    "window": (SCORES + PLACES + "s = torch.where((i - j).abs() <= 40, s, -math.inf)\n" + WEIGHED, 1),
    "added mask": (SCORES + PLACES + "s = s + torch.where(j <= i + T, 0.0, -math.inf)\n" + WEIGHED, 1),
    "normalised afterwards": (
        CAUSAL + "p = torch.exp(s - s.amax(-1, keepdim=True))\ny = (p @ v) / p.sum(-1, keepdim=True)",
        1,
    ),
    "by logsumexp": (CAUSAL + "y = torch.exp(s - torch.logsumexp(s, -1, keepdim=True)) @ v", 1),
    "by log_softmax": (CAUSAL + "y = torch.log_softmax(s, -1).exp() @ v", 1),
    "sink last": (CAUSAL + "y = torch.cat([s, bias[:, :1].expand(H, T, 1) * 0 + 2], -1).softmax(-1)[..., :-1] @ v", 1),
    "sink first": (CAUSAL + "y = torch.cat([torch.zeros(H, T, 1), s], -1).softmax(-1)[..., 1:] @ v", 1),
    "masked again": (CAUSAL + "y = torch.softmax(s, -1).masked_fill(j > i, 0) @ v", 1),
    "thinned": (SCORES + "y = (torch.softmax(s, -1) * (bias > 0) * 2) @ v", 1),
    "transposed": ("y = (v.mT @ torch.softmax(k @ q.mT * 0.25, -2)).mT", 1),
    "einsum": ("y = torch.einsum('hts,hse->the', torch.einsum('htd,hsd->hts', q, k).softmax(-1), v).flatten(1)", 1),
    "two products of scores": ("s = q[..., :8] @ k[..., :8].mT + q[..., 8:] @ k[0, :, 8:].mT * 0.1\n" + WEIGHED, 1),
    "differential": (SCORES + "y = (torch.softmax(s, -1) - 0.5 * torch.softmax(-s, -1)) @ v", 2),
    "powers of two": (SCORES + "p = torch.exp2(s - s.amax(-1, keepdim=True))\ny = p / p.sum(-1, keepdim=True) @ v", 3),
}
# Heads, queries, keys, and the sizes of a key and a value.
SIZES = [(2, 130, 250, 24, 40), (1, 1, 1100, 16, 8), (2, 7, 5, 300, 70), (1, 0, 3, 9, 2), (1, 3, 0, 9, 2)]
INPUTS = {
    "q": "list {0}[H, T, D]",
    "k": "list {0}[H, S, D]",
    "v": "list {0}[H, S, E]",
    "bias": "list {0}[T, S]",
    "doc": "list i64[T]",
    "key_doc": "list i64[S]",
}


def kernel_of(text, type_name="f32", outputs="y", **options):
    inputs = {name: declared.format(type_name) for name, declared in INPUTS.items()}
    return tileroll.compile(
        f"inputs: {inputs}\ncompute: |\n{textwrap.indent(text, '  ')}\noutputs: [{outputs}]", **options
    )


def item_of(H, T, S, D, E, dtype=torch.float32):
    generator = torch.Generator().manual_seed(T + S)
    shapes = {"q": (H, T, D), "k": (H, S, D), "v": (H, S, E), "bias": (T, S)}
    floats = {name: torch.randn(shape, generator=generator).to(dtype) for name, shape in shapes.items()}
    return floats | {"doc": torch.arange(T) // 50, "key_doc": torch.arange(S) // 100}


def check(kernel, text, items, tolerance=1e-4):
    plan = kernel.plan(**{name: [item[name] for item in items] for name in INPUTS})
    for item, y in zip(items, plan(), strict=True):
        names = {name: x.double() if x.is_floating_point() else x for name, x in item.items()}
        names |= dict(zip("HT", item["q"].shape, strict=False), S=item["k"].size(1), torch=torch, F=F, math=math)
        if names["S"] > 0:
            exec(text, names)
        expected = names.get("y", torch.zeros_like(y)).double()
        torch.testing.assert_close(y.double(), expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    return plan


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_fused_and_right(name):
    text, launches = FORMS[name]
    sizes = SIZES[:-1] if name in ("sink last", "normalised afterwards") else SIZES
    plan = check(kernel_of(text, schedule={"workgroups": 40}), text, [item_of(*size) for size in sizes])
    assert plan.launches == launches


@pytest.mark.parametrize("arch", [None, "gfx90a", "gfx1100", "gfx1200", "sm_90"])
@pytest.mark.parametrize("name", ["shared heads", "sdpa with rows that see nothing"])
def test_bf16_on_every_kind_of_matrix_instruction(name, arch):
    text = FORMS[name][0]
    options = {"target": "emulate", "arch": arch} if arch else {}
    kernel = kernel_of(text, "bf16", schedule={"workgroups": 40}, **options)
    check(kernel, text, [item_of(*size, dtype=torch.bfloat16) for size in SIZES], tolerance=2e-2)


def test_attention_without_a_softmax_fuses_unless_it_is_a_perceptron():
    text = SCORES + PLACES + "y = torch.where(j <= i, torch.sigmoid(s), 0) @ v"
    kernel = kernel_of(text)
    assert check(kernel, text, [item_of(2, 130, 250, 24, 40)]).launches == 1
    assert check(kernel, text, [item_of(1, 20, 400, 300, 300)], tolerance=1e-3).launches == 2


def test_logsumexp_comes_from_the_same_launch_even_with_no_values():
    kernel = kernel_of(CAUSAL + WEIGHED + "\nlse = torch.logsumexp(s, -1)", outputs="lse, y")
    item = item_of(2, 20, 30, 8, 0)
    plan = kernel.plan(**{name: [x] for name, x in item.items()})
    scores = (item["q"] @ item["k"].mT / 4).masked_fill(torch.ones(20, 30).triu(11) > 0, -math.inf)
    torch.testing.assert_close(plan()[0][0], scores.logsumexp(-1))
    assert plan.launches == 1


@pytest.mark.parametrize("target", ["cpu", "emulate"])
def test_a_paged_cache_is_not_read_past_a_length_and_a_wrong_page_reads_zeros(target):
    kernel = tileroll.compile(
        """
        inputs: {q: 'f32[B, G, D]', cache: 'f32[P, 16, D]', pages: 'i32[B, L]', length: 'i32[B]'}
        compute: |
          kv = cache[pages].flatten(1, 2)
          y = scaled_dot_product_attention(q, kv, kv, arange(16 * L) < length[:, None, None])
        outputs: [y]
        """,
        target=target,
    )
    q, cache = torch.randn(4, 2, 8), torch.randn(3, 16, 8)
    cache[1, 5:] = cache[2] = math.nan
    pages = torch.tensor([[0, 1, 2], [2, 2, 2], [-1, 3, 2], [2, 2, 2]], dtype=torch.int32)
    y = kernel(q=q, cache=cache, pages=pages, length=torch.tensor([21, 0, 32, -5], dtype=torch.int32))
    seen = cache.flatten(0, 1)[:21]
    torch.testing.assert_close(y[0], F.scaled_dot_product_attention(q[0], seen, seen))
    assert not y[1:].any()
