# Directives that name the loops of tilings older than the first release, which that release still accepted.
# Each document is for the description and the target that follow its `---`.
--- # bags cpu
schedule:
  vector: 4
  loops: [pragma l_in_vector_outer nounroll]
--- # columns cpu
schedule:
  vector: 4
  loops: [pragma n_in_vector nounroll]
--- # head cpu
schedule:
  loops: [split i_lane 4]
--- # mirror cpu
schedule:
  loops: [split h_w_in 2]
--- # pixels cpu
schedule:
  loops: [split p_in_outer 2]
