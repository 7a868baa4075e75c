# Causal attention over sequences of any lengths, in one launch. Four query heads share each key head.
inputs:
  q: list bf16[4 * H, T, 64]
  k: list bf16[H, T, 64]
  v: list bf16[H, T, 64]
compute: |
  y = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
outputs: [y]
sample: {H: 1, T: [70, 0, 5]}
