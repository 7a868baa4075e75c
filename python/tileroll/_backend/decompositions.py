"""Which of PyTorch's decompositions are used, and the few that it lacks."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from . import pooling as pooling
from .classify import is_supported
from .graph import leaves
from .operators import OPERATORS
from .rewrites import REWRITES, for_each
from .tape import TYPES

aten = torch.ops.aten
# A library's one kernel beats the decomposition, or the decomposition needs what the language lacks.
_KEPT = """
    fft _fft linalg_e linalg_s mkldnn_rnn cudnn miopen lstm gru rnn_ _scaled_dot_product convolution as_strided empty
    new_empty sym_ resize lgamma digamma erfinv igamma i0 nextafter frexp gcd special_bessel special_i special_zeta
    special_ndtri special_erfcx special_spherical max_pool2d_with_indices_backward view_as _conj conj lift_fresh
    complex polar
""".split()  # noqa: SIM905


def _for_supported_types(decomposition: Callable[..., Any]) -> Callable[..., Any]:
    """Otherwise every part of it would fall back."""

    @wraps(decomposition)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        given = list(leaves([*arguments, *keywords.values()]))
        if any(isinstance(each, complex) or (isinstance(each, torch.dtype) and each not in TYPES) for each in given):
            return NotImplemented
        if all(is_supported(each) for each in given if isinstance(each, torch.Tensor)):
            # It may ask about a size that depends on the data, which PyTorch's own kernel need not.
            with suppress(GuardOnDataDependentSymNode):
                return decomposition(*arguments, **keywords)
        return NotImplemented

    return guarded


def _for_floats(decomposition: Callable[..., Any]) -> Callable[..., Any]:
    """Its last bit may differ from eager's, which truncation would turn into a whole unit."""

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        is_float = (keywords.get("dtype") or torch.float32).is_floating_point
        return decomposition(*arguments, **keywords) if is_float else NotImplemented

    return guarded


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {
        overload: decomposition
        for overload, decomposition in {**decomposition_table, **core_aten_decompositions()}.items()
        if getattr(overload, "namespace", "") == "aten"
        and (name := overload.overloadpacket.__name__) not in OPERATORS
        and not name.startswith(tuple(_KEPT))
        and (not overload._schema.is_mutable or name == "_native_batch_norm_legit")
        and torch.Tag.nondeterministic_seeded not in overload.tags
    }
    table.update(REWRITES)
    for overload in [each for each in table if each.overloadpacket in (aten.linspace, aten.logspace)]:
        table[overload] = _for_floats(table[overload])
    for name in [*OPERATORS, "norm", "addcmul", "addcdiv", "lerp", "frac", "zero"]:
        if packet := getattr(aten, f"_foreach_{name}", None):
            for overload in (getattr(packet, each) for each in packet.overloads()):
                has_packed_scalars = name.startswith("addc") and overload._overloadname == "Tensor"
                if not overload._schema.is_mutable and not has_packed_scalars:
                    table[overload] = partial(for_each, overload)
    return {overload: _for_supported_types(decomposition) for overload, decomposition in table.items()}
