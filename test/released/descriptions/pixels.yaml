inputs:
  x: u8[P, 3]
compute: |
  y = x.T.float()
outputs: [y]
sample: {P: 150}
