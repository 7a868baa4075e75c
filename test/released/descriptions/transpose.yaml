inputs:
  x: list f32[M, N]
compute: |
  y = x.T
outputs: [y]
sample: {M: [70, 3], N: [45, 19]}
