inputs:
  x: f32[n]
  k: int
compute: |
  y = x[:2] + k
outputs: [y]
sample: {n: 9, k: 3}
