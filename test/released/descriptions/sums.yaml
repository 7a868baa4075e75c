inputs:
  x: i32[M, N]
compute: |
  y = x.sum(1)
outputs: [y]
sample: {M: 5, N: 700}
