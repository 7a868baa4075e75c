inputs:
  x: list f32[n]
  gain: float = 2
compute: |
  y = x * gain
outputs: [y]
sample: {n: [3000, 0, 5]}
