// The element types as number formats: rounding to them, and their bits. It shares nothing with device/types.cuh.
// Like every file of this folder, it is compiled by the host compiler and by NVRTC; see engine/ir/portable.h.

/// A floating format. Its finite values are multiples of `tiniest` with at most `mantissa` bits after the leading one.
struct Format {
    int mantissa;
    double tiniest;
    double largest;
};

PORTABLE Format formatOf(DType type) {
    switch (type) {
    case DType::Float8E4M3: return {3, 0x1p-9, 448};
    case DType::Float8E5M2: return {2, 0x1p-16, 57344};
    case DType::Float8E8M0: return {0, 0x1p-127, 0x1p127};
    case DType::Half: return {10, 0x1p-24, 65504};
    case DType::BFloat16: return {7, 0x1p-133, 0x1.fep127};
    case DType::Float: return {23, 0x1p-149, 0x1.fffffep127};
    default: return {52, 0x1p-1074, 0x1.fffffffffffffp1023};
    }
}

/// Whether the type is Bool or an integer type.
PORTABLE bool isWhole(DType type) {
    return type <= DType::Int || type == DType::UInt64;
}

template <class To, class From>
PORTABLE To withBitsOf(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
PORTABLE double infinite() {
    return withBitsOf<double>(0x7ff0000000000000ULL);
}
PORTABLE double notANumber() {
    return withBitsOf<double>(0x7ff8000000000000ULL);
}
PORTABLE bool isFiniteNumber(double x) {
    return fabs(x) <= 0x1.fffffffffffffp1023;
}

/// Rounds as nvFuser's casts do. That is to nearest, with ties to even, except that Float8E8M0 rounds its magnitude up.
/// The 8-bit types are reached through Float, and saturate.
PORTABLE_OUTLINED double roundReal(DType type, double x) {
    if (type == DType::Double || x != x)
        return x;
    if (type == DType::Float)
        return float(x);
    const Format format = formatOf(type);
    const bool isByte = type != DType::Half && type != DType::BFloat16;
    double size = fabs(isByte ? float(x) : x);
    const unsigned long long step = 1ULL << (52 - format.mantissa), bits = withBitsOf<unsigned long long>(size);
    if (type == DType::Float8E8M0)
        return fmin(fmax(withBitsOf<double>((bits + step - 1) & ~(step - 1)), format.tiniest), format.largest);
    if (size < format.tiniest * (1 << format.mantissa)) {
        const double anchor = format.tiniest * 0x1p52;
        size = (size + anchor) - anchor;
    } else {
        size = withBitsOf<double>((bits + step / 2 - 1 + ((bits & step) != 0)) & ~(step - 1));
    }
    return copysign(size <= format.largest ? size : isByte ? format.largest : infinite(), x);
}

PORTABLE long long wrapWhole(DType type, long long x) {
    return type == DType::Bool ? x != 0 : type == DType::Int32 ? int(x) : x;
}

/// Truncates; overflow saturates, and NaN gives 0.
PORTABLE long long realToWhole(DType type, double x) {
    if (type == DType::Bool)
        return x != 0;
    const long long highest = type == DType::Int32 ? 0x7fffffffLL : 0x7fffffffffffffffLL;
    return x != x ? 0 : x >= double(highest) ? highest : x <= double(~highest) ? ~highest : static_cast<long long>(x);
}

PORTABLE double wholeToReal(DType type, long long x) {
    if (type == DType::Double || type == DType::Float)
        return type == DType::Double ? double(x) : float(x);
    // Bits that a double cannot hold are folded into one that it can, so that they still break a tie.
    const long long lowBits = 0x7ff;
    const bool isLong = x > 1LL << 53 || x < -(1LL << 53);
    return roundReal(type, double(isLong && (x & lowBits) != 0 ? (x & ~lowBits) | (lowBits + 1) : x));
}

PORTABLE_OUTLINED double decodeNarrow(DType type, unsigned bits) {
    if (type == DType::BFloat16)
        return withBitsOf<float>(bits << 16);
    if (type == DType::Float8E8M0)
        return bits == 0xff ? notANumber() : withBitsOf<double>((bits + 1023ULL - 127) << 52);
    const Format format = formatOf(type);
    const unsigned sign = type == DType::Half ? 0x8000 : 0x80, code = bits & (sign - 1), one = 1U << format.mantissa;
    const unsigned exponent = code >> format.mantissa, fraction = code & (one - 1);
    double size = format.tiniest * double(exponent == 0 ? fraction : (0LL + one + fraction) << (exponent - 1));
    if (size > format.largest)
        size = fraction == 0 ? infinite() : notANumber();
    return copysign(size, double(-int(bits & sign)));
}

/// `x` is a value of the type.
PORTABLE_OUTLINED unsigned encodeNarrow(DType type, double x) {
    if (type == DType::BFloat16)
        return x != x ? 0x7fff : withBitsOf<unsigned>(float(x)) >> 16;
    const unsigned long long bits = withBitsOf<unsigned long long>(fabs(x));
    if (type == DType::Float8E8M0)
        return x != x ? 0xff : unsigned(bits >> 52) - 1023 + 127;
    const Format format = formatOf(type);
    const unsigned sign = type == DType::Half ? 0x8000 : 0x80, one = 1U << format.mantissa;
    const double leastNormal = format.tiniest * one;
    unsigned code = sign - 1;
    if (fabs(x) < leastNormal)
        code = unsigned(fabs(x) / format.tiniest);
    else if (isFiniteNumber(x))
        code = one + unsigned((bits - withBitsOf<unsigned long long>(leastNormal)) >> (52 - format.mantissa));
    else if (x == x)
        code = sign - one;
    return code | sign * unsigned(withBitsOf<unsigned long long>(x) >> 63);
}

PORTABLE double readReal(DType type, const void* memory, long long index) {
    switch (type) {
    case DType::Double: return static_cast<const double*>(memory)[index];
    case DType::Float: return static_cast<const float*>(memory)[index];
    case DType::Half:
    case DType::BFloat16: return decodeNarrow(type, static_cast<const unsigned short*>(memory)[index]);
    default: return decodeNarrow(type, static_cast<const unsigned char*>(memory)[index]);
    }
}

/// `x` is a value of the type.
PORTABLE void writeReal(DType type, void* memory, long long index, double x) {
    switch (type) {
    case DType::Double: static_cast<double*>(memory)[index] = x; break;
    case DType::Float: static_cast<float*>(memory)[index] = float(x); break;
    case DType::Half:
    case DType::BFloat16: static_cast<unsigned short*>(memory)[index] = encodeNarrow(type, x); break;
    default: static_cast<unsigned char*>(memory)[index] = encodeNarrow(type, x);
    }
}

/// A Bool gives its byte, so that one which is neither 0 nor 1 shows.
PORTABLE long long readWhole(DType type, const void* memory, long long index) {
    switch (type) {
    case DType::Bool: return static_cast<const unsigned char*>(memory)[index];
    case DType::Int32: return static_cast<const int*>(memory)[index];
    default: return static_cast<const long long*>(memory)[index];
    }
}

PORTABLE void writeWhole(DType type, void* memory, long long index, long long x) {
    switch (type) {
    case DType::Bool: static_cast<unsigned char*>(memory)[index] = x != 0; break;
    case DType::Int32: static_cast<int*>(memory)[index] = int(x); break;
    default: static_cast<long long*>(memory)[index] = x;
    }
}
