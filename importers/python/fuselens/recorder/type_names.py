"""A Definition names its element types as nvFuser does."""

# PyTorch's name for each of them.
TORCH_NAMES = {
    "Bool": "bool",
    "Int32": "int32",
    "Int": "int64",
    "UInt64": "uint64",
    "Float4_e2m1fn_x2": "float4_e2m1fn_x2",
    "Float8_e4m3fn": "float8_e4m3fn",
    "Float8_e5m2": "float8_e5m2",
    "Float8_e8m0fnu": "float8_e8m0fnu",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}
