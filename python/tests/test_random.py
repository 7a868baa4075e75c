"""The distributions of random numbers, and their independence. The seeds are fixed, and each bound is some 5 sigma."""

import math

import tileroll
import torch

COUNT = 1 << 18
DESCRIPTION = """
inputs: {x: 'list f32[N]', seed: int}
compute: |
  a = rand_like(x, seed=seed)
  b = rand_like(x, seed=seed)
  normal = randn_like(x, seed=seed)
  die = randint(1, 7, x.shape, seed=seed)
  kept = dropout(x, 0.25, seed=seed)
outputs: [a, b, normal, die, kept]
"""


def draw(seed, **options):
    return tileroll.compile(DESCRIPTION, **options)(x=[torch.ones(COUNT)] * 2, seed=seed)


def is_flat(counts):
    """Pearson's test."""
    expected = counts.double().mean()
    freedom = counts.numel() - 1
    return abs(((counts - expected) ** 2 / expected).sum() - freedom) < 5 * math.sqrt(2 * freedom)


def are_independent(a, b):
    return is_flat(torch.bincount((a * 32).long() * 32 + (b * 32).long(), minlength=1024))


def test_distributions():
    uniform, _, normal, die, kept = (items[0] for items in draw(1))
    assert uniform.min() >= 0 and uniform.max() < 1
    assert is_flat(torch.bincount((uniform * 1000).long(), minlength=1000))
    assert is_flat(torch.bincount((torch.special.ndtr(normal.double()) * 1000).long(), minlength=1000))
    assert 4 < normal.abs().max() < 6
    assert die.unique().tolist() == [1, 2, 3, 4, 5, 6]
    assert is_flat(torch.bincount(die)[1:])
    torch.testing.assert_close(kept.unique(), torch.tensor([0, 4 / 3]))
    assert abs((kept == 0).float().mean() - 0.25) < 5 * math.sqrt(0.25 * 0.75 / COUNT)


def test_calls_items_seeds_and_neighbours_are_independent():
    a, b, *_ = draw(1)
    assert are_independent(a[0], b[0])
    assert are_independent(a[0], a[1])
    assert are_independent(a[0], draw(2)[0][0])
    assert are_independent(a[0], draw(1 + (1 << 32))[0][0])
    assert all(are_independent(a[0][:-lag], a[0][lag:]) for lag in (1, 2, 16, 1024))
    assert not are_independent(a[0], a[0])


def test_no_target_or_schedule_changes_a_draw():
    usual = draw(5)
    other = draw(5, target="emulate", schedule={"workgroups": 3, "tile": [96]})
    for output in (0, 1, 3, 4):
        assert torch.equal(usual[output][1], other[output][1])
