inputs:
  x: f32[n]
compute: |
  as_bool = x.to(bool)
  as_i8 = x.to(i8)
  as_u8 = x.to(u8)
  as_i16 = x.to(i16)
  as_i32 = x.to(i32)
  as_i64 = x.to(i64)
  as_f16 = x.to(f16)
  as_bf16 = x.to(bf16)
  as_f32 = x.to(f32)
  as_f64 = x.to(f64)
  as_f8e4m3 = x.to(f8e4m3)
  as_f8e5m2 = x.to(f8e5m2)
  as_f8e4m3fnuz = x.to(f8e4m3fnuz)
  as_f8e5m2fnuz = x.to(f8e5m2fnuz)
outputs:
  - as_bool
  - as_i8
  - as_u8
  - as_i16
  - as_i32
  - as_i64
  - as_f16
  - as_bf16
  - as_f32
  - as_f64
  - as_f8e4m3
  - as_f8e5m2
  - as_f8e4m3fnuz
  - as_f8e5m2fnuz
sample: {n: 4, x: {values: [0, 1, 3, 96]}}
