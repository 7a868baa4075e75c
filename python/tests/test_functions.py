"""The elementwise functions against PyTorch. The reference interpreter is given their formulas, so cannot judge."""

import math

import numpy as np
import tileroll
import torch
import torch.nn.functional as F

OF_ONE = """abs sign floor ceil round trunc sqrt rsqrt reciprocal square exp exp2 expm1 log log2 log1p sin cos tanh erf
    neg isnan isinf isfinite logical_not sigmoid relu"""
OF_TWO = """add sub mul div floor_divide remainder pow atan2 copysign maximum minimum clamp_min clamp_max
    lt le gt ge eq ne logical_and logical_or"""
EXPRESSIONS = [
    *(f"torch.{name}(a)" for name in OF_ONE.split()),
    *(f"torch.{name}(a, b)" for name in OF_TWO.split()),
    *(f"a ** {power}" for power in (0, 3, 8, -1, -2, 0.5, -0.5, 2.5)),
    "torch.add(a, b, alpha=3)",
    "torch.sub(a, b, alpha=3)",
    "torch.div(a, b, rounding_mode='floor')",
    "torch.div(a, b, rounding_mode='trunc')",
    "torch.div(a.clamp(-99, 99).where(a == a, 0).long(), 2, rounding_mode='trunc')",
    "torch.div(a.clamp(-99, 99).where(a == a, 0).int(), -5, rounding_mode='trunc')",
    "torch.clamp(a, -1, 2)",
    "torch.lerp(a, b, 0.25)",
    "torch.lerp(a, b, 0.75)",
    "a.where(a < b, b)",
    "a.masked_fill(a < b, 7)",
    "F.silu(a)",
    "F.leaky_relu(a)",
    "F.leaky_relu(a, 0.2)",
    "F.gelu(a)",
    "F.gelu(a, approximate='tanh')",
    "F.softplus(a)",
    "F.softplus(a, beta=2, threshold=3)",
]


def test_elementwise_functions_match_pytorch() -> None:
    values = torch.tensor([0, 0.25, -0.5, 1, -1, 1.5, 2.5, -3.25, 25, -25, math.inf, -math.inf, math.nan])
    a, b = torch.cartesian_prod(values, values).double().T.contiguous()
    statements = "".join(f"  y{i} = {text}\n" for i, text in enumerate(EXPRESSIONS))
    outputs = ", ".join(f"y{i}" for i in range(len(EXPRESSIONS)))
    kernel = tileroll.compile(f"inputs: {{a: 'f64[n]', b: 'f64[n]'}}\ncompute: |\n{statements}outputs: [{outputs}]")
    wrong = []
    for text, result in zip(EXPRESSIONS, kernel(a=a, b=b), strict=True):
        expected = eval(text, {"torch": torch, "F": F, "a": a, "b": b})
        assert result.dtype == expected.dtype, text
        close = torch.isclose(result.double(), expected.double(), rtol=1e-12, atol=1e-15, equal_nan=True)
        wrong += [f"{text} of {a[i]}, {b[i]} is {result[i]}, not {expected[i]}" for i in (~close).nonzero()[:3, 0]]
    assert not wrong, "\n".join(wrong)


def test_remainders_are_exact_beside_multiples_of_the_divisor() -> None:
    kernel = tileroll.compile("inputs: {a: 'f32[n]', b: 'f32[n]'}\ncompute: |\n  y = a % b\noutputs: [y]")
    generator = np.random.default_rng(0)
    for largest_quotient in (3, 1000, 1 << 22, 1 << 25):
        b = generator.normal(size=4096).astype(np.float32) * np.float32(generator.choice([1e-40, 1, 1e20]))
        multiples = b * generator.integers(-largest_quotient, largest_quotient, b.size).astype(np.float32)
        for a in (multiples, np.nextafter(multiples, np.float32(0)), multiples * np.float32(1.3)):
            np.testing.assert_array_equal(kernel(a=a, b=b), np.remainder(a, b))
