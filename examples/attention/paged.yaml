# Decoding against a paged cache, with a soft cap and logsumexp. The lengths stay on the device.
inputs:
  q: f16[B, H, G, D]
  k_cache: f16[P, H, 16, D]
  v_cache: f16[P, H, 16, D]
  pages: i32[B, L]
  length: i32[B]
compute: |
  def gathered(cache):
      return cache[pages].transpose(1, 2).flatten(2, 3)

  scores = 50 * tanh(q @ gathered(k_cache).mT / sqrt(D) / 50)
  scores = where(arange(16 * L) < length[:, None, None, None], scores, -inf)
  y = softmax(scores, -1) @ gathered(v_cache)
  lse = logsumexp(scores, -1)
outputs: [y, lse]
sample: {B: 2, H: 2, G: 4, D: 32, P: 9, L: 6, pages: {min: 0, max: 8}, length: {values: [90, 3]}}
