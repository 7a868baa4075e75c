# Picks two experts for each token, and finds where each expert's tokens will start.
inputs:
  logits: f32[T, E]
compute: |
  best, experts = logits.topk(2)
  gates = softmax(best, -1)
  counts = bincount(experts.flatten(), minlength=E)
  starts = cumsum(counts, 0) - counts
outputs: [gates, experts, starts]
sample: {T: 50, E: 8}
