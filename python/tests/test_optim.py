import copy
import os
import subprocess
import sys

import pytest
import tileroll
import torch
from tileroll import optim
from torch.testing import assert_close

SHAPES = [(), (0,), (5, 3), (2, 3, 4), (1,), (700,)]
MATRICES = [(8, 20), (20, 8), (16, 16), (1, 7), (33, 5)]
CASES = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "maximize": True}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"lr": 0.1, "betas": (0.8, 0.9)}),
    ("Muon", {"lr": 0.02}),
    ("Muon", {"lr": 0.02, "nesterov": False, "ns_steps": 2, "adjust_lr_fn": "match_rms_adamw"}),
]


def parameters(shapes=SHAPES):
    torch.manual_seed(0)
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def give_gradients(weights, step):
    torch.manual_seed(step)
    for k, p in enumerate(weights):
        p.grad = None if (k + step) % 5 == 0 else torch.randn_like(p)


def advance(optimizer, weights, steps):
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    for step in steps:
        give_gradients(weights, step)
        optimizer.step()
        scheduler.step()


@pytest.mark.parametrize(("name", "options"), CASES)
def test_steps_and_checkpoints_are_those_of_pytorch(name, options):
    if not hasattr(torch.optim, name):
        pytest.skip(f"this PyTorch has no {name}")

    def make(module, weights):
        return getattr(module, name)([{"params": weights[:2], "lr": 0.01}, {"params": weights[2:]}], **options)

    found = []
    for modules in ((torch.optim,) * 3, (optim, torch.optim, optim)):
        weights, state = parameters(MATRICES if name == "Muon" else SHAPES), None
        for k, module in enumerate(modules):
            optimizer = make(module, weights)
            if state:
                optimizer.load_state_dict(state)
            advance(optimizer, weights, range(3 * k, 3 * k + 3))
            state = copy.deepcopy(optimizer.state_dict())
        found.append((weights, state["state"]))
    assert_close(*found, atol=3e-3 if name == "Muon" else 1e-5, rtol=1e-5)


@pytest.mark.parametrize("order", [2, 1, 3.5, float("inf")])
def test_clipping(order):
    found = []
    for clip in (optim.clip_grad_norm_, torch.nn.utils.clip_grad_norm_):
        weights = parameters(MATRICES)
        give_gradients(weights, 1)
        found.append((clip(weights, 0.5, order), clip(weights, 9, order), [p.grad for p in weights]))
    assert_close(*found)


def test_clipping_and_a_moving_average_in_the_step():
    ours, theirs = parameters(), parameters()
    optimizer, peer = optim.AdamW(ours, eps=0.1, max_grad_norm=0.5, ema_decay=0.5), torch.optim.AdamW(theirs, eps=0.1)
    average = theirs[2].detach().clone()
    for step in range(3):
        give_gradients(ours, step)
        give_gradients(theirs, step)
        optimizer.step()
        torch.nn.utils.clip_grad_norm_(theirs, 0.5)
        peer.step()
        average.lerp_(theirs[2].detach(), 0.5)
    assert_close((ours, optimizer.state[ours[2]]["ema"]), (theirs, average), atol=1e-6, rtol=1e-6)


def test_bf16_states_follow_changes_that_rounding_to_nearest_would_lose():
    p = torch.zeros(20_000, requires_grad=True)
    optimizer = optim.Adam([p], state_dtype=torch.bfloat16)
    p.grad = torch.ones_like(p)
    for _ in range(1000):
        optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    square = optimizer.state[p]["exp_avg_sq"]
    assert square.dtype == torch.bfloat16
    assert square.float().mean().item() == pytest.approx(1 - 0.999**1000, rel=3e-3)


def test_grad_scaler_unscales_and_skips():
    p = torch.ones(3, requires_grad=True)
    optimizer, scaler = optim.SGD([p], lr=0.5, fused=True), torch.amp.GradScaler("cpu")
    for factor in (1.0, float("inf")):
        optimizer.zero_grad()
        scaler.scale(p.sum() * factor).backward()
        scaler.step(optimizer)
        scaler.update()
    assert p.tolist() == [0.5] * 3


@pytest.mark.parametrize("steps_before", [0, 1])
def test_nothing_is_written_when_a_step_fails(steps_before):
    weights = parameters(MATRICES)
    optimizer = optim.Adam([{"params": weights[:2]}, {"params": weights[2:]}])
    for p in weights:
        p.grad = torch.ones_like(p)
    for _ in range(steps_before):
        optimizer.step()
    before = copy.deepcopy((weights, optimizer.state_dict()["state"]))
    weights[3].grad = weights[3].grad.to_sparse()
    with pytest.raises(tileroll.Error, match="sparse"):
        optimizer.step()
    assert_close((weights, {k: v for k, v in optimizer.state_dict()["state"].items() if v}), before, atol=0, rtol=0)


def test_muon_launches_as_often_for_many_matrices_as_for_few():
    launches = []
    for count in (2, 40):
        weights = parameters([(4 + k, 50) for k in range(count)])
        optimizer = optim.Muon(weights)
        for p in weights:
            p.grad = torch.ones_like(p)
        optimizer.step()
        ((function, arguments),) = [optimizer._call_for(batch, {}) for batch in optimizer._batches]
        launches.append(function.plan(**arguments).launches)
    assert launches[0] == launches[1]


def test_two_processes_equal_one_under_ddp_and_fsdp(examples):
    command = [sys.executable, examples / "python/optimizer.py", "--processes=2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("FSDP") == 6


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_gradients_that_stay_the_same_tensors_are_read_afresh(name):
    found = []
    for module in (optim, torch.optim):
        weights = parameters()
        optimizer = getattr(module, name)(weights, lr=0.1)
        for step in range(6):
            optimizer.zero_grad(set_to_none=step == 4)
            sum((p - step).square().sum() for p in weights).backward()
            optimizer.param_groups[0]["lr"] /= 2
            optimizer.step()
        found.append(weights)
    assert_close(*found)


@pytest.mark.parametrize(("name", "options"), CASES)
def test_a_parameter_keeps_its_precision_beside_narrower_ones(name, options):
    def stepped(types):
        torch.manual_seed(0)
        weights = [torch.randn(8, 8).to(each).requires_grad_() for each in types]
        optimizer = getattr(optim, name)(weights, **options)
        for step in range(2):
            torch.manual_seed(step)
            for p in weights:
                p.grad = torch.randn(8, 8).to(p.dtype)
            optimizer.step()
        return weights[0]

    assert_close(stepped([torch.float32, torch.bfloat16, torch.float16]), stepped([torch.float32]))


def reset_first_state(optimizer, weights):
    for value in optimizer.state[weights[0]].values():
        value.zero_()


def drop_last_momentum(optimizer, weights):
    optimizer.state[weights[-1]]["momentum_buffer"] = None


def mask_an_element(optimizer, weights):
    weights[0].data[0] = -torch.inf


@pytest.mark.parametrize(
    ("name", "options", "meddle"),
    [
        ("Adam", {}, reset_first_state),
        ("Adam", {}, mask_an_element),
        ("SGD", {}, mask_an_element),
        ("SGD", {"momentum": 0.9, "dampening": 0.5}, drop_last_momentum),
        ("SGD", {"momentum": 0.9}, lambda optimizer, weights: optimizer.state[weights[0]].clear()),
        ("SGD", {}, lambda optimizer, weights: torch.nn.ParameterList(weights).double()),
    ],
)
def test_changes_between_steps_have_the_effect_that_they_have_in_pytorch(name, options, meddle):
    found = []
    for module in (optim, torch.optim):
        weights = [torch.nn.Parameter(torch.ones(size)) for size in (3, 5)]
        optimizer = getattr(module, name)(weights, lr=0.1, **options)
        for p in weights:
            p.grad = torch.ones_like(p)
        for step in range(6):
            if step == 4:
                meddle(optimizer, weights)
            optimizer.step()
        found.append(weights)
    assert_close(*found, atol=1e-5, rtol=1e-5)


def test_groups_with_one_max_grad_norm_are_clipped_together():
    weights = [torch.zeros((), requires_grad=True) for _ in range(4)]
    for p, gradient in zip(weights, (30.0, 40.0, 50.0, 60.0), strict=True):
        p.grad = torch.tensor(gradient)
    limits = (5.0, 5.0, 1.0, None)
    optim.SGD([{"params": [p], "max_grad_norm": each} for p, each in zip(weights, limits, strict=True)], lr=1).step()
    assert [p.item() for p in weights] == pytest.approx([-3, -4, -1, -60])
