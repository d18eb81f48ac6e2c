// The reference function of each elementwise op but Cast and Where. A unary op ignores `b`.

template <class T>
PORTABLE bool predicateResult(Op op, T a, T b) {
    switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    case Op::Ge: return a >= b;
    case Op::IsFinite: return isFiniteNumber(double(a));
    case Op::IsInf: return fabs(double(a)) == infinite();
    case Op::IsNan: return a != a;
    case Op::IsNegInf: return double(a) == -infinite();
    case Op::IsPosInf: return double(a) == infinite();
    default: return copysign(1.0, double(a)) < 0;
    }
}

/// The op in float64, before it is rounded to `type`.
PORTABLE_OUTLINED double realResult(Op op, DType type, double a, double b) {
    switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return fabs(a);
    case Op::Ceil: return ceil(a);
    case Op::Floor: return floor(a);
    case Op::Round: return rint(a);
    case Op::Trunc: return trunc(a);
    case Op::Frac: return a - trunc(a);
    case Op::Relu: return a < 0 ? 0 : a;
    case Op::Silu: return a / (1 + exp(-a));
    case Op::Sign: return (a > 0) - (a < 0);
    case Op::Acos: return acos(a);
    case Op::Acosh: return acosh(a);
    case Op::Asin: return asin(a);
    case Op::Asinh: return asinh(a);
    case Op::Atan: return atan(a);
    case Op::Atanh: return atanh(a);
    case Op::Cos: return cos(a);
    case Op::Cosh: return cosh(a);
    case Op::Sin: return sin(a);
    case Op::Sinh: return sinh(a);
    case Op::Tan: return tan(a);
    case Op::Tanh: return tanh(a);
    case Op::Exp: return exp(a);
    case Op::Exp2: return exp2(a);
    case Op::Expm1: return expm1(a);
    case Op::Log: return log(a);
    case Op::Log2: return log2(a);
    case Op::Log10: return log10(a);
    case Op::Log1p: return log1p(a);
    case Op::Erf: return erf(a);
    case Op::Erfc: return erfc(a);
    case Op::Erfinv: return erfinv(a);
    case Op::Erfcinv: return erfcinv(a);
    case Op::Lgamma: return lgamma(a);
    case Op::Reciprocal: return 1 / a;
    case Op::Rsqrt: return 1 / sqrt(a);
    case Op::Sqrt: return sqrt(a);
    case Op::Sigmoid: return 1 / (1 + exp(-a));
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Fmod: return fmod(a, b);
    case Op::Remainder: {
        const double rest = fmod(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Op::Pow: return pow(a, b);
    case Op::Minimum: return a < b || a != a ? a : b;
    case Op::Maximum: return a > b || a != a ? a : b;
    case Op::Atan2: return atan2(a, b);
    case Op::Nextafter: return type == DType::Double ? nextafter(a, b) : nextafterf(float(a), float(b));
    default: return a;
    }
}

PORTABLE long long wholePower(long long base, long long exponent) {
    if (exponent < 0)
        return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
    unsigned long long result = 1;
    for (int bit = 62; bit >= 0; --bit)
        result *= result * (exponent >> bit & 1 ? base : 1);
    return static_cast<long long>(result);
}

/// The op on Bool or integers, before it is wrapped to `type`. Overflow wraps, and division by zero gives 0.
PORTABLE_OUTLINED long long wholeResult(Op op, DType type, long long a, long long b) {
    const unsigned long long x = a, y = b, width = type == DType::Int32 ? 32 : 64;
    switch (op) {
    case Op::Neg: return 0 - x;
    case Op::Abs: return a < 0 ? 0 - x : x;
    case Op::Frac: return 0;
    case Op::Relu: return a < 0 ? 0 : a;
    case Op::Sign: return (a > 0) - (a < 0);
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Div: return b == 0 ? 0 : b == -1 ? 0 - x : a / b;
    case Op::Fmod:
    case Op::Remainder: {
        const long long rest = b == 0 || b == -1 ? 0 : a % b;
        return op == Op::Remainder && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Op::Pow: return wholePower(a, b);
    case Op::Minimum: return a < b ? a : b;
    case Op::Maximum: return a > b ? a : b;
    case Op::BitwiseNot: return type == DType::Bool ? a == 0 : ~a;
    case Op::BitwiseAnd: return a & b;
    case Op::BitwiseOr: return a | b;
    case Op::BitwiseXor: return a ^ b;
    case Op::LeftShift: return y < width ? x << y : 0;
    case Op::RightShift: return y < width ? a >> y : -(a < 0);
    case Op::LogicalRightShift: return y < width ? (width == 32 ? unsigned(x) : x) >> y : 0;
    case Op::Gcd: {
        unsigned long long first = a < 0 ? 0 - x : x, second = b < 0 ? 0 - y : y;
        while (first != 0 && second != 0)
            first > second ? first %= second : second %= first;
        return first + second;
    }
    default: return a;
    }
}
