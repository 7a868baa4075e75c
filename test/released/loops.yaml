# Each document is for the description and the target that follow its `---`.
--- # scale cpu
schedule:
  tile: 1024
  vector: 1
  loops:
    - split i_in 8
    - vectorise i_in_inner
    - split i_in_outer 2
    - unroll i_in_outer_inner
    - pipeline i_in_outer_outer
    - prefetch x i_in_outer_outer 8
    - pragma i_in_outer_outer nounroll
    - start i_in_outer_outer 1
--- # scale cpu
schedule:
  loops: [split i_in_vector 4, unroll i_in_vector_inner, pragma i_in_vector_outer unroll 2]
--- # scale sm_90
schedule:
  tile: 2048
  vector: 1
  loops:
    - split i_in 2
    - vectorize i_in_inner
    - bind i_in_outer workitems
    - pipeline i_in_outer_round
    - prefetch x i_in_outer_round 1
    - start i_in_outer_round 1
    - pragma i_in_outer_round nounroll
--- # scale gfx90a
schedule:
  loops: [split i_vector_in 256, unroll i_vector_in_outer]
--- # transpose cpu
schedule:
  tile: [16, 16]
  skip: stage_through_shared
  loops: [reorder m_in n_in, fuse m_in n_in]
--- # transpose cpu
schedule:
  tile: [16, 16]
  skip: stage_through_shared
  loops: [split m_in 8, bind m_in_outer virtual, split n_in 4, bind n_in_outer workgroups, parallel n_in_inner]
--- # transpose cpu
schedule:
  loops: [pragma n_in_vector nounroll, split m_in_vector 2]
--- # transpose gfx90a
schedule:
  tile: [16, 16]
  skip: stage_through_shared
  loops: [split n_in 8, bind n_in_outer virtual, bind m_in workitems]
--- # transpose sm_90
schedule:
  tile: [16, 16]
  skip: stage_through_shared
  loops: [split n_in 8, bind n_in_outer workgroups, reorder m_in n_in_inner, fuse m_in n_in_inner, parallel m_in_n_in_inner]
--- # transpose gfx942
schedule:
  loops: [split m_in 32]
--- # sums cpu
schedule:
  vector: 1
  tile: 256
  loops: [split n_in 8, vectorise n_in_inner, pipeline n_in_outer]
--- # sums gfx90a
schedule:
  loops: [pragma n_vector_round_in_outer nounroll]
--- # norm cpu
schedule:
  loops: [split n2_vector 2, unroll n2_vector_inner, prefetch x n2_vector_outer 4]
--- # norm sm_90
schedule:
  loops: [pragma n2_vector_round_outer unroll 2]
--- # product cpu
schedule:
  tile: [6, 16, 12]
  loops: [prefetch a k 1, pragma k unroll 3]
--- # product sm_90
schedule:
  loops: [pragma k nounroll]
