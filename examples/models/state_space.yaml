# A causal depthwise convolution, a gated linear recurrence and dropout, for sequences of any lengths.
inputs:
  x: list f32[C, T]
  gate: list f32[C, T]
  filter: f32[C, 1, 4]
  seed: int
compute: |
  def mix(u):
      return silu(conv1d(pad(u, (3, 0))[None], filter, groups=C)[0])

  decay = sigmoid(gate)
  y = dropout(linear_scan(decay, (1 - decay) * mix(x), -1), 0.1, seed=seed)
outputs: [y]
sample: {C: 6, T: [40, 1, 133], seed: 7}
