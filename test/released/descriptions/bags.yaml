inputs:
  w: f32[V, D]
  i: i64[B, L]
compute: |
  y = w[i].sum(1)
outputs: [y]
sample: {V: 9, D: 8, B: 3, L: 20, i: {min: 0, max: 8}}
