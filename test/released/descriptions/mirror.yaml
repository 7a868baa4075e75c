inputs:
  x: u8[H, W, 3]
compute: |
  y = x.flip(1)
outputs: [y]
sample: {H: 3, W: 150}
