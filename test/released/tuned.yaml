# What `tileroll tune` writes. The first two won a search, and the rest are other candidates of its, in the same form.
# Each document is for the description and the target that follow its `---`.
--- # sums cpu
# sums on cpu: 172.40 us, and 396.16 us by default (2.30x); 18 of 30 schedules timed
schedule:
  tile: [65536]
--- # scale cpu
# scale on cpu: 0.50 us, and 0.50 us by default (1.00x); 1 of 1 schedule timed
schedule: {}
--- # transpose cpu
schedule:
  workgroups: 1
  tile_order: dynamic
  tile: [32, 128]
  vector: 8
--- # product cpu
schedule:
  tile_order: strided
  tile: [4096]
  vector: 2
--- # product sm_90
schedule:
  workgroup_size: 128
  tile_order: blocked
  tile: [32, 32]
--- # norm gfx90a
schedule:
  persistent: false
  workgroup_size: 512
  vector: 2
