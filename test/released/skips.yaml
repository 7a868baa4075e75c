# Each document is for the description and the target that follow its `---`.
--- # norm cpu
schedule:
  skip: [fuse_multiply_adds, narrow_to_slices, order_loops, merge_axes, tile_products, tile_transpositions,
         drop_redundant_paths, stage_through_shared, fuse_totals, separate_short_rows, keep_row_values,
         tile_reductions, swizzle_tile_numbers, stream_k, reverse_tiles, loop_over_tile_numbers, renumber_workgroups,
         prefetch_factors, prefetch_rows, prefetch_slab, prefetch_next_tile, prefetch_next_row, prefetch_ahead,
         trim_loops, hoist_loads, align_stores, split_full_from_edge, vectorise, stream_stores, unroll, reuse_loads,
         forward_registers, transpose_in_registers, merge_accesses, deal_lanes, replace_divisions, remove_dead_code,
         reread_workitem]
--- # transpose gfx90a
schedule:
  skip: [fuse_multiply_adds, narrow_to_slices, order_loops, merge_axes, tile_products, tile_transpositions,
         drop_redundant_paths, stage_through_shared, fuse_totals, separate_short_rows, keep_row_values,
         tile_reductions, swizzle_tile_numbers, stream_k, reverse_tiles, loop_over_tile_numbers, renumber_workgroups,
         prefetch_factors, prefetch_rows, prefetch_slab, prefetch_next_tile, prefetch_next_row, prefetch_ahead,
         trim_loops, hoist_loads, align_stores, split_full_from_edge, vectorise, stream_stores, unroll, reuse_loads,
         forward_registers, transpose_in_registers, merge_accesses, deal_lanes, replace_divisions, remove_dead_code,
         reread_workitem]
--- # transpose cpu
schedule:
  skip: [transpose_in_registers, prefetch_next_tile, stream_stores]
--- # product gfx942
schedule:
  skip: [prefetch_factors, swizzle_tile_numbers, renumber_workgroups]
  stream_k: true
  workgroups: 3
--- # product cpu
schedule:
  skip: tile_products
