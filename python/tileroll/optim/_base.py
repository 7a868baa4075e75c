"""What the optimizers share: sorting parameters into lists that one call can update, and the options they all have."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from operator import is_
from typing import Any

import torch
from torch import Tensor

from .._core import Error
from .._decorator import Function
from .._kernel import Plan
from ._clipping import clipping_scale, local, total_norm

Group = dict[str, Any]
State = dict[str, Any]
# By `max_grad_norm`.
Scales = dict[float, Tensor]
_MOST_KEPT_ELEMENTS = 1 << 22


def _are_same(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def stored(value: Tensor, state: Tensor, stochastic: bool, seed: int) -> Tensor:
    """In bf16, rounding to nearest would lose every small change."""
    return value.to(state.dtype, rounding="stochastic", seed=seed) if stochastic else value  # type: ignore[call-overload]


@dataclass
class Batch:
    """Parameters of one group that are on one device and have taken equally many steps."""

    group: Group
    parameters: list[Tensor]
    states: list[State]
    # Each parameter's "step" is an element of it, so that one addition counts for them all.
    steps: Tensor | None
    # Its states were made for this step.
    is_new: bool
    # Whether its gradients take so little memory that they may be kept until the next step.
    is_small: bool
    # The last step's tensors and constants, and a plan for them once they have come twice.
    operands: list[Any] = field(default_factory=list)
    plan: Plan | None = None
    # Of `steps` after the last step. Any other means that someone has changed a parameter's count.
    steps_version: int = 0

    def is_in_step(self) -> bool:
        return self.steps is None or self.steps._version == self.steps_version

    def tensors(self, name: str, wanted: Any = True) -> list[Tensor] | None:
        return local([state[name] for state in self.states]) if wanted else None


class ListOptimizer(torch.optim.Optimizer):
    """A subclass says which states a parameter has, and which call updates a batch."""

    _counts_steps = False

    def __init__(
        self,
        *args: Any,
        max_grad_norm: float | None = None,
        ema_decay: float | None = None,
        state_dtype: torch.dtype | None = None,
        **kwargs: Any,
    ) -> None:
        if max_grad_norm is not None and not max_grad_norm >= 0:
            raise ValueError(f"max_grad_norm cannot be {max_grad_norm}")
        if ema_decay is not None and not 0 <= ema_decay <= 1:
            raise ValueError(f"ema_decay must be from 0 to 1, not {ema_decay}")
        if state_dtype not in (None, torch.bfloat16, torch.float32):
            raise ValueError(f"state_dtype must be torch.bfloat16 or torch.float32, not {state_dtype}")
        super().__init__(*args, **kwargs)
        if self.defaults.get("differentiable") or self.defaults.get("capturable"):
            raise ValueError("differentiable and capturable are not supported: use torch.optim for them")
        # With fused=True, GradScaler would leave the unscaling to the step.
        self._step_supports_amp_scaling = False
        self.defaults |= {"max_grad_norm": max_grad_norm, "ema_decay": ema_decay, "state_dtype": state_dtype}
        self._forget_batches()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._forget_batches()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # PyTorch gives every state its parameter's type, which would round those that are wider.
        super().load_state_dict(state_dict)
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for p, key in zip(group["params"], saved["params"], strict=True):
                for name, value in state_dict["state"].get(key, {}).items():
                    if name != "step" and isinstance(value, Tensor):
                        self.state[p][name] = value.to(p.device, self._type_of(name, p, group))

    def _forget_batches(self) -> None:
        self._known: list[Any] = []
        self._batches: list[Batch] = []
        for group in self.param_groups:
            for key, value in self.defaults.items():
                group.setdefault(key, value)

    def _state_names(self, group: Group) -> list[str]:
        raise NotImplementedError

    def _kind_of(self, p: Tensor) -> Any:
        """What else keeps parameters apart."""
        return None

    def _update(self, batch: Batch) -> tuple[Function, dict[str, Any]]:
        """The kernel, and its arguments but those that all have."""
        raise NotImplementedError

    @staticmethod
    def _type_of(name: str, p: Tensor, group: Group) -> torch.dtype:
        return torch.promote_types(p.dtype, torch.float32) if name == "ema" else group["state_dtype"] or p.dtype

    def _states_of(self, group: Group, parameters: list[Tensor]) -> list[State]:
        has_states = self._state_names(group) or group["ema_decay"] is not None
        return [self.state[p] for p in parameters] if has_states else []

    def _batches_of(self, group: Group, parameters: list[Tensor]) -> list[Batch]:
        lists = defaultdict(list)
        for p in parameters:
            state = self.state.get(p, {})
            is_new = any(state.get(name) is None for name in self._state_names(group))
            lists[float(state.get("step", 0)), is_new, p.device, hasattr(p, "_local_tensor"), self._kind_of(p)].append(
                p
            )
        batches = []
        for (step, is_new, *_), alike in lists.items():
            with torch.inference_mode(False):
                steps = (
                    torch.full([len(alike)], step, dtype=torch.float32, device="cpu") if self._counts_steps else None
                )
            is_small = sum(p.numel() for p in alike) <= _MOST_KEPT_ELEMENTS
            batches.append(Batch(group, alike, self._states_of(group, alike), steps, is_new, is_small))
        return batches

    def _complete_states(self, batch: Batch) -> None:
        group = batch.group
        for k, (p, state) in enumerate(zip(batch.parameters, batch.states, strict=False)):
            for name in self._state_names(group):
                if state.get(name) is None:
                    state[name] = torch.zeros_like(p, dtype=self._type_of(name, p, group))
            if group["ema_decay"] is not None and "ema" not in state:
                state["ema"] = p.detach().to(self._type_of("ema", p, group), copy=True)
            if batch.steps is not None:
                state["step"] = batch.steps[k]

    def _identities(self, lists: list[list[Tensor]]) -> list[Any]:
        """While these objects stay the same, so do the batches."""
        # Looking up each parameter's state would take longer than the kernel, since a tensor is slow to hash.
        states = self.state.values()
        found: list[Any] = [*self.state, *states, *chain.from_iterable(map(dict.values, states))]
        for group, parameters in zip(self.param_groups, lists, strict=True):
            found += [group, group["ema_decay"], *self._state_names(group), *parameters]
        return found

    def _clipping_scales(self, lists: list[list[Tensor]]) -> Scales:
        """Groups with the same `max_grad_norm` are clipped together."""
        gradients: dict[float, list[Any]] = defaultdict(list)
        for group, parameters in zip(self.param_groups, lists, strict=True):
            if group["max_grad_norm"] is not None and parameters:
                gradients[group["max_grad_norm"]] += [p.grad for p in parameters]
        return {limit: clipping_scale(total_norm(each, 2.0), limit) for limit, each in gradients.items()}

    def _call_for(self, batch: Batch, scales: Scales) -> tuple[Function, dict[str, Any]]:
        function, arguments = self._update(batch)
        group = batch.group
        scale = scales.get(group["max_grad_norm"])
        return function, {
            "p": local(batch.parameters),
            "g": local([p.grad for p in batch.parameters]),
            "scale": None if scale is None else scale.to(batch.parameters[0].device),
            "lr": float(group["lr"]),
            "ema": batch.tensors("ema", group["ema_decay"] is not None),
            "ema_decay": float(group["ema_decay"] or 0),
            "stochastic": group["state_dtype"] == torch.bfloat16,
            "seed": int(torch.randint(1 << 60, ())) if group["state_dtype"] == torch.bfloat16 else 0,
        } | arguments

    def _prepare(self, lists: list[list[Tensor]], scales: Scales) -> None:
        """Makes the batches and their states. A call that would fail does so now, and the states stay as they were."""
        self._forget_batches()
        before = {p: dict(state) for p, state in self.state.items()}
        try:
            for group, parameters in zip(self.param_groups, lists, strict=True):
                self._batches += self._batches_of(group, parameters)
            for batch in self._batches:
                self._complete_states(batch)
                function, arguments = self._call_for(batch, scales)
                function.plan(**arguments)
        except BaseException:
            self.state = defaultdict(dict, before)
            raise
        self._known = self._identities(lists)

    def _run(self, batch: Batch, scales: Scales) -> None:
        function, arguments = self._call_for(batch, scales)
        scalars = {name: value for name, value in arguments.items() if isinstance(value, float) or name == "seed"}
        operands: list[Any] = []
        for name, value in arguments.items():
            if batch.is_small and name not in scalars:
                operands += value if isinstance(value, list) else [value]
        if operands and _are_same(operands, batch.operands):
            # A plan refuses tensors that have changed their type, and writes nothing. A call takes them as they are.
            with suppress(Error):
                batch.plan = batch.plan or function.plan(**arguments)
                batch.plan(**scalars)
                return
        batch.operands, batch.plan = operands, None
        function(**arguments)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            lists = [[p for p in group["params"] if p.grad is not None] for group in self.param_groups]
            scales = self._clipping_scales(lists)
            if not _are_same(self._identities(lists), self._known) or not all(map(Batch.is_in_step, self._batches)):
                self._prepare(lists, scales)
            # A gradient can change its layout from step to step, and no batch may run if a later one cannot.
            for batch in self._batches[1:]:
                if any(p.grad.is_sparse for p in batch.parameters):  # type: ignore[union-attr]
                    raise Error("a gradient is sparse, and only strided tensors are accepted")
            for batch in self._batches:
                self._run(batch, scales)
                batch.is_new = False
                if batch.steps is not None:
                    batch.steps += 1
                    batch.steps_version = batch.steps._version
        return loss
