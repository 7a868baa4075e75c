"""Optimizers with the arguments and checkpoints of `torch.optim`'s, whose step is a kernel over all the parameters.

Each also takes `max_grad_norm`, `ema_decay` and `state_dtype`.
"""

from ._adam import Adam, AdamW
from ._clipping import clip_grad_norm_
from ._muon import Muon
from ._sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Muon", "clip_grad_norm_"]
