// Functions that come from each target's maths library.

// piece: exp
LIBRARY_FUNCTION(exp)

// piece: exp2
LIBRARY_FUNCTION(exp2)

// piece: expm1
LIBRARY_FUNCTION(expm1)

// piece: log
LIBRARY_FUNCTION(log)

// piece: log2
LIBRARY_FUNCTION(log2)

// piece: log1p
LIBRARY_FUNCTION(log1p)

// piece: sin
LIBRARY_FUNCTION(sin)

// piece: cos
LIBRARY_FUNCTION(cos)

// piece: tanh
LIBRARY_FUNCTION(tanh)

// piece: erf
LIBRARY_FUNCTION(erf)

// piece: pow
LIBRARY_FUNCTION_OF_TWO(pow)

// piece: atan2
LIBRARY_FUNCTION_OF_TWO(atan2)

// piece: tan
LIBRARY_FUNCTION(tan)

// piece: asin
LIBRARY_FUNCTION(asin)

// piece: acos
LIBRARY_FUNCTION(acos)

// piece: atan
LIBRARY_FUNCTION(atan)

// piece: sinh
LIBRARY_FUNCTION(sinh)

// piece: cosh
LIBRARY_FUNCTION(cosh)

// piece: asinh
LIBRARY_FUNCTION(asinh)

// piece: acosh
LIBRARY_FUNCTION(acosh)

// piece: atanh
LIBRARY_FUNCTION(atanh)

// piece: log10
LIBRARY_FUNCTION(log10)

// piece: erfc
LIBRARY_FUNCTION(erfc)
