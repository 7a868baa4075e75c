"""Trains a small model with tileroll's optimizers beside PyTorch's. With several processes, it also does so under DDP
and FSDP, and checks that they reach the weights that one process does.

python optimizer.py [--device cuda] [--processes 2]
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import torch
from tileroll import optim
from torch import Tensor, distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.multiprocessing.spawn import spawn

MakeOptimizer = Callable[..., torch.optim.Optimizer]
# Each with the error that it may have: Muon works in bf16.
OPTIMIZERS: dict[str, tuple[MakeOptimizer, float]] = {
    "SGD": (partial(optim.SGD, lr=5e-2, momentum=0.9), 1e-4),
    "AdamW": (partial(optim.AdamW, lr=5e-3), 1e-4),
    "Muon": (partial(optim.Muon, lr=5e-3), 1e-2),
}


def train(make_optimizer: MakeOptimizer, device: str, parallel: str = "") -> Tensor:
    """The weights after fitting a sum of sines. In parallel, each process takes its part of the batch."""
    torch.manual_seed(0)
    linear = partial(nn.Linear, bias=False, device=device)
    model: nn.Module = nn.Sequential(linear(4, 33), nn.Tanh(), linear(33, 33), nn.Tanh(), linear(33, 1))
    x = torch.randn(240, 4).to(device)
    if parallel:
        x = x.chunk(distributed.get_world_size())[distributed.get_rank()]
    if parallel == "DDP":
        model = nn.parallel.DistributedDataParallel(model)
    elif parallel == "FSDP":
        fully_shard(model, mesh=init_device_mesh(device, (distributed.get_world_size(),)))
    optimizer = make_optimizer(model.parameters())
    for _ in range(20):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), x.sin().sum(dim=1, keepdim=True)).backward()
        optim.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    return torch.cat(
        [(p.full_tensor() if isinstance(p, DTensor) else p).detach().flatten() for p in model.parameters()]
    )


def compare(label: str, ours: Tensor, theirs: Tensor, tolerance: float) -> None:
    error = (ours - theirs).abs().max().item()
    sys.stdout.write(f"{label}: the weights differ by {error:.1e}\n")
    if not error <= tolerance:
        sys.exit("that is too much")


def work(rank: int, processes: int, device: str, folder: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=processes)
    for name, (make, tolerance) in OPTIMIZERS.items():
        alone = train(make, device)
        for parallel in ("DDP", "FSDP"):
            compare(f"process {rank}, {name} under {parallel}", train(make, device, parallel), alone, tolerance)
    distributed.barrier()
    distributed.destroy_process_group()
    # PyTorch still refers to the group, so gloo's threads would go on running while the interpreter is torn down.
    sys.stdout.flush()
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1)
    arguments = parser.parse_args()
    make, tolerance = OPTIMIZERS["AdamW"]
    theirs = train(partial(torch.optim.AdamW, lr=5e-3), arguments.device)
    compare("AdamW beside PyTorch's", train(make, arguments.device), theirs, tolerance)
    if arguments.processes > 1:
        with TemporaryDirectory() as folder:
            spawn(work, (arguments.processes, arguments.device, folder), arguments.processes)


if __name__ == "__main__":
    main()
