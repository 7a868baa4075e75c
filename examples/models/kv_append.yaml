# Appends new keys and values to a paged cache, in place. A slot of -1 marks padding, and writes nothing.
inputs:
  k_cache: bf16[Slots, H, D]
  v_cache: bf16[Slots, H, D]
  k: bf16[T, H, D]
  v: bf16[T, H, D]
  slot: i64[T]
compute: |
  k_cache[slot] = k
  v_cache[slot] = v
outputs: [k_cache, v_cache]
sample: {Slots: 64, H: 2, D: 32, T: 4, slot: {values: [17, 3, -1, 40]}}
