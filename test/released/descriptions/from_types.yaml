inputs:
  as_bool: bool[n]
  as_i8: i8[n]
  as_u8: u8[n]
  as_i16: i16[n]
  as_i32: i32[n]
  as_i64: i64[n]
  as_f16: f16[n]
  as_bf16: bf16[n]
  as_f32: f32[n]
  as_f64: f64[n]
  as_f8e4m3: f8e4m3[n]
  as_f8e5m2: f8e5m2[n]
  as_f8e4m3fnuz: f8e4m3fnuz[n]
  as_f8e5m2fnuz: f8e5m2fnuz[n]
compute: |
  y = stack([
    as_bool.float(),
    as_i8.float(),
    as_u8.float(),
    as_i16.float(),
    as_i32.float(),
    as_i64.float(),
    as_f16.float(),
    as_bf16.float(),
    as_f32.float(),
    as_f64.float(),
    as_f8e4m3.float(),
    as_f8e5m2.float(),
    as_f8e4m3fnuz.float(),
    as_f8e5m2fnuz.float(),
  ])
outputs: [y]
