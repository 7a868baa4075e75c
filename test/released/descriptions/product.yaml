inputs:
  a: f32[M, K]
  b: f32[K, N]
compute: |
  y = a @ b
outputs: [y]
sample: {M: 37, K: 70, N: 21}
