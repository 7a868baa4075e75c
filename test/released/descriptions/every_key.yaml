name: all keys
inputs:
  p: list f32[*S]
  g: list f32|bf16[*S]
  image: i8[1, 3, H, 2]
  noise: i32[4]
  rate: float = 0.5
  shift: list int
  negate: bool
compute: |
  # Every value is exact, under any schedule.
  p -= rate * g + shift
  blocked = image * (-1 if negate else 1)
  total = stack(sum(g)).sum() + noise.amax()
outputs: [p, blocked, total]
layouts: {blocked: nChw4c}
schedule:
  persistent: true
  workgroups: 2
  workgroup_size: 64
  tile_order: blocked
  stream_k: false
  tile: 256
  vector: 4
  registers: 128
  shared_memory: 32768
  loops: [pragma top nounroll]
  keep_trivial_loops: true
  skip: [fuse_multiply_adds]
sample:
  items: 2
  S: [[2, 2], [1]]
  H: 1
  shift: [0, 10]
  negate: true
  p: {values: [[1, 2, 3, 4], [5]]}
  g: {values: [[2, 4, 6, 8], [-2]], dtypes: [f32, f32]}
  image: {values: [1, 2, 3, 4, 5, 6]}
  noise: {min: 7, max: 7}
