"""The operators that become kernels, a line for each. PyTorch's decompositions reduce most others to these."""

import math

from . import meanings as m
from .call import Call, Rule
from .graph import Kind
from .tape import Term

_AS_IN_THE_LANGUAGE = """
    abs sign floor ceil trunc sqrt rsqrt reciprocal exp exp2 expm1 log log2 log1p log10 sin cos tan asin acos atan sinh
    cosh tanh asinh acosh atanh erf erfc neg sigmoid relu silu isnan isinf logical_not bitwise_not mul atan2 copysign
    maximum minimum lt le gt ge eq ne logical_and logical_or bitwise_and bitwise_or bitwise_xor where
    clamp_min clamp_max
"""


def _same(function: str, keep_numbers: bool = False) -> Rule:
    return lambda a: a.tape.call(function, *a.operands(keep_numbers))


def _reshape(a: Call) -> Term:
    return m.reshaped(a, a.self, a.layout().shape, a.out.shape)


def _reduction(function: str) -> Rule:
    return lambda a: a.tape.call(function, a.self.to(a.dtype) if a.dtype else a.self, a.axes(), bool(a.keepdim))


def _extreme(name: str, pairwise: str) -> Rule:
    def rule(a: Call) -> Term | tuple[Term, Term]:
        if a.raw("other") is not None:
            return a.tape.call(pairwise, a.self, a.other)
        values = _reduction("a" + name)(a)
        return values if a.dim is None else (values, a.tape.call("arg" + name, a.self, a.dim, a.keepdim))

    return rule


def _variance(a: Call) -> Term:
    correction = a.operand("correction") if a.correction is not None else int(a.unbiased is not False)
    x: Term = a.self
    return x.var(a.axes(), keepdim=bool(a.keepdim), correction=correction)


def _pair(both: Term) -> tuple[Term, Term]:
    return both[0], both[1]


# Each element of the result comes from the operands' elements at its own place, whatever the shape.
POINTWISE: dict[str, Rule] = {
    **{name: _same(name) for name in _AS_IN_THE_LANGUAGE.split()},
    **{name: _same(name, keep_numbers=True) for name in ("pow", "bitwise_left_shift", "bitwise_right_shift")},
    "add": lambda a: a.tape.call("add", a.operand("self"), a.operand("other"), alpha=_alpha(a)),
    "sub": lambda a: a.tape.call("sub", a.operand("self"), a.operand("other"), alpha=_alpha(a)),
    "div": lambda a: a.tape.call("div", a.operand("self"), m.divisor(a), rounding_mode=a.rounding_mode),
    "true_divide": lambda a: a.tape.call("div", a.operand("self"), a.operand("other")),
    "floor_divide": lambda a: a.tape.call("floor_divide", a.operand("self"), m.divisor(a)),
    "remainder": lambda a: a.tape.call("remainder", a.operand("self"), m.divisor(a)),
    "prims.fma": lambda a: a.tape.call("mul", a.operand("a"), a.operand("b")) + a.operand("c"),
    "prims.fmax": lambda a: (a.self.isnan() | (a.other > a.self)).where(a.other, a.self),
    "prims.fmin": lambda a: (a.self.isnan() | (a.other < a.self)).where(a.other, a.self),
    "angle": lambda a: a.self.isnan().where(a.self, (a.self < 0) * math.pi),
    "nextafter": m.next_after,
    "fmod": m.fmod,
    "hypot": m.hypot,
    "signbit": lambda a: a.tape.call("copysign", 1.0, a.self) < 0,
    "clamp": lambda a: a.self.clamp(a.operand("min"), a.operand("max")),
    "round": lambda a: a.self.round(decimals=a.decimals),
    "gelu": lambda a: a.self.gelu(a.approximate),
    "_to_copy": lambda a: m.cast(a, "self"),
    "prims.convert_element_type": lambda a: m.cast(a, "a"),
    "copy": lambda a: m.expanded(a, m.cast(a, "src"), a.layout("src").shape),
    "copy_": lambda a: m.expanded(a, m.cast(a, "src"), a.layout("src").shape),
}

COPIES: dict[str, Rule] = dict.fromkeys(("clone", "lift_fresh_copy"), lambda a: a.self)

CONSTANTS: dict[str, Rule] = {
    "full": lambda a: m.full(a, "fill_value"),
    "full_like": lambda a: m.full(a, "fill_value"),
    "scalar_tensor": lambda a: m.full(a, "s"),
    "arange": lambda a: m.arange(a, a.start or 0, a.step or 1),
    "prims.iota": lambda a: m.arange(a, a.start, a.step),
}

VIEWS: dict[str, Rule] = {
    **dict.fromkeys(("view", "_unsafe_view", "squeeze", "unsqueeze", "alias", "detach"), _reshape),
    "permute": lambda a: a.self.permute(a.dims) if a.dims else a.self,
    "transpose": lambda a: a.self.transpose(a.dim0, a.dim1) if a.out.rank else a.self,
    "t": lambda a: a.self.t(),
    "expand": lambda a: m.expanded(a, a.self, a.layout().shape),
    "slice": lambda a: a.fitted(m.sliced(a)),
    "select": lambda a: a.self.narrow(a.dim, a.tape.scalar(a.index), 1).squeeze(a.dim),
    "diagonal": m.diagonal,
    "unfold": lambda a: a.fitted(a.self.unfold(a.dimension, a.size, a.step)),
    "prims.broadcast_in_dim": m.broadcast_in_dim,
}

REDUCTIONS: dict[str, Rule] = {
    **{name: _reduction(name) for name in ("sum", "prod", "mean", "amax", "amin", "any")},
    "var": _variance,
    "var_mean": lambda a: (_variance(a), _reduction("mean")(a)),
}

LIGHT: dict[str, Rule] = {
    "getitem": lambda a: a.self[a.index],
    "argmax": lambda a: a.self.argmax(a.dim, a.keepdim),
    "argmin": lambda a: a.self.argmin(a.dim, a.keepdim),
    "max": _extreme("max", "maximum"),
    "min": _extreme("min", "minimum"),
    "_softmax": lambda a: (a.self.float() if a.half_to_float else a.self).softmax(a.dim),
    "_log_softmax": lambda a: (a.self.float() if a.half_to_float else a.self).log_softmax(a.dim),
    "cat": m.cat,
    "flip": lambda a: a.self.flip(a.dims) if a.dims and a.out.rank else a.self,
    "repeat": lambda a: a.self.repeat(a.sizes(a.repeats)),
    "constant_pad_nd": lambda a: a.fitted(a.self.pad(a.sizes(a.pad), value=a.operand("value"))),
    "slice_scatter": m.with_slice,
    "index": lambda a: m.indexed(a, check=True),
    "_unsafe_index": lambda a: m.indexed(a, check=False),
    "index_select": lambda a: m.along(a, lambda x, index: x.index_select(a.dim, index.reshape([-1]))),
    "gather": lambda a: m.along(a, lambda x, index: x.gather(a.dim, index)),
    "embedding": lambda a: a.weight[m.checked(a, a.indices, a.weight.size(0))],
}

HEAVY: dict[str, Rule] = {
    "mm": lambda a: a.self @ a.mat2,
    "bmm": lambda a: a.self @ a.mat2,
    "addmm": m.addmm,
    "_grouped_mm": m.grouped_mm,
    "convolution": lambda a: a.fitted(m.convolution(a)),
    "_scaled_dot_product_flash_attention_for_cpu": m.attention,
    "max_pool2d_with_indices": m.max_pool,
    "avg_pool2d": lambda a: a.fitted(m.average_pool(a)),
    "cumsum": lambda a: a.self.cumsum(a.dim, dtype=a.dtype),
    "cumprod": lambda a: a.self.cumprod(a.dim, dtype=a.dtype),
    "logcumsumexp": lambda a: a.self.logcumsumexp(a.dim),
    "cummax": lambda a: _pair(a.self.cummax(a.dim)),
    "cummin": lambda a: _pair(a.self.cummin(a.dim)),
    "sort": lambda a: _pair(a.self.sort(a.dim, a.descending)),
    "topk": lambda a: _pair(a.self.topk(a.tape.scalar(a.k), a.dim, a.largest)),
    "searchsorted": m.search_sorted,
    "bucketize": lambda a: a.tape.call("bucketize", a.operand("self"), a.boundaries, right=a.right),
    "index_put": lambda a: m.index_put(a, check=True),
    "_unsafe_index_put": lambda a: m.index_put(a, check=False),
    "scatter": lambda a: m.scatter(a, "scatter", reduce=a.reduce),
    "scatter_add": lambda a: m.scatter(a, "scatter_add"),
    "scatter_reduce": lambda a: m.scatter(a, "scatter_reduce", a.reduce, include_self=a.include_self),
    "index_add": lambda a: m.scatter(a, "index_add", alpha=_alpha(a)),
    "index_copy": lambda a: m.scatter(a, "index_copy"),
    "index_reduce": lambda a: m.scatter(a, "index_reduce", a.reduce, include_self=a.include_self),
}


def _alpha(a: Call) -> Term | None:
    return None if a.alpha in (1, None) else a.operand("alpha")


OPERATORS: dict[str, tuple[Kind, Rule]] = {
    name: (kind, rule)
    for kind, table in (
        (Kind.LIGHT, POINTWISE | REDUCTIONS | LIGHT),
        (Kind.INLINE, COPIES | CONSTANTS),
        (Kind.VIEW, VIEWS),
        (Kind.HEAVY, HEAVY),
    )
    for name, rule in table.items()
}
