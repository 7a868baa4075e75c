inputs:
  x: f32[M, N]
  w: f32[N]
compute: |
  y = x * rsqrt((x * x).mean(1, keepdim=True) + 1e-6) * w
outputs: [y]
sample: {M: 5, N: 700}
