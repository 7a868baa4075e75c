inputs:
  p: list f32[*S]
  m: list f32[*S]
  lr: float
compute: |
  m = m + 1
  p = p - lr * m
outputs: [p]
