inputs:
  y: f32[M, N]
compute: |
  y[:, :4] *= 2
outputs: [y]
sample: {M: 30, N: 10}
