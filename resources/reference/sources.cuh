// The jobs that make dense tensors from nothing. An item is an element. They use only operations that IEEE 754 defines
// exactly, and spell out each fused multiply-add, so that every processor makes the same bits.

/// A real or complex number, or with a whole type the integer.
struct Number {
    double parts[2];
    long long whole;
};

struct FillJob {
    enum class Fill { Uniform, Normal, Range, Cast };
    Fill fill;
    DType type; ///< For complex elements, this is the type of each part.
    int parts;
    Number first;
    Number second;
    unsigned long long seed;
    DType sourceType; ///< These three are for Cast.
    int sourceParts;
    unsigned long long source;
    unsigned long long result;
};

/// The logarithm of a positive normal number, from the series of 2·atanh((m − 1) / (m + 1)).
PORTABLE double exactlyRepeatableLog(double x) {
    const long long bits = withBitsOf<long long>(x), exponent = (bits - 0x3fe6a09e667f3bcdLL) >> 52;
    const double mantissa = withBitsOf<double>(bits - exponent * (1LL << 52));
    const double ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio;
    double series = 0;
    UNROLLED
    for (int power = 15; power > 0; power -= 2)
        series = fma(series, square, 2.0 / power);
    return fma(double(exponent), 0.6931471805599453, series * ratio);
}

/// Marsaglia's polar method.
PORTABLE double normalDraw(unsigned long long seed) {
    for (int attempt = 0;; attempt += 2) {
        const double x = fma(randomFraction(seed, attempt), 2.0, -1.0),
                     y = fma(randomFraction(seed, attempt + 1), 2.0, -1.0);
        const double radius = fma(x, x, y * y);
        if (radius < 1 && radius > 0)
            return x * sqrt(-2 * exactlyRepeatableLog(radius) / radius);
    }
}

/// A script makes its inputs with PyTorch, whose conversions differ from a fusion's casts. They go through Float, let
/// Float8E5M2 overflow, and round Float8E8M0 to nearest.
PORTABLE double roundAsPyTorch(DType type, double x) {
    x = type == DType::Double ? x : float(x);
    const double cast = roundReal(type, x);
    if (type == DType::Float8E5M2 && fabs(x) >= 0x1.ep15)
        return copysign(infinite(), x);
    return type == DType::Float8E8M0 && fabs(x) < 0.75 * cast ? roundReal(type, x / 2) : cast;
}

PORTABLE double filledReal(const FillJob& job, long long item, int part) {
    const long long index = item * job.parts + part;
    const double first = job.first.parts[0], second = job.second.parts[0];
    switch (job.fill) {
    case FillJob::Fill::Uniform: {
        const double fraction = randomFraction(job.seed, index);
        const double x = roundAsPyTorch(job.type, fma(fraction, second, fma(-fraction, first, first)));
        return x < second ? x : first;
    }
    case FillJob::Fill::Normal:
        return fma(normalDraw(randomBits(job.seed, index)), job.parts == 2 ? second * 0.7071067811865476 : second,
                   job.first.parts[part]);
    case FillJob::Fill::Range:
        return job.second.parts[part] == 0 ? job.first.parts[part]
                                           : fma(double(item), job.second.parts[part], job.first.parts[part]);
    default:
        if (part >= job.sourceParts)
            return 0;
        return isWhole(job.sourceType)
                   ? wholeToReal(job.type, readWhole(job.sourceType, pointerTo<void>(job.source), item))
                   : readReal(job.sourceType, pointerTo<void>(job.source), item * job.sourceParts + part);
    }
}

PORTABLE long long filledWhole(const FillJob& job, long long item) {
    const unsigned long long first = job.first.whole, second = job.second.whole;
    if (job.fill == FillJob::Fill::Uniform)
        return first + (second == first ? 0 : randomBits(job.seed, item) % (second - first));
    if (job.fill == FillJob::Fill::Range)
        return first + item * second;
    if (job.fill == FillJob::Fill::Cast && isWhole(job.sourceType))
        return readWhole(job.sourceType, pointerTo<void>(job.source), item);
    const bool isImaginary = job.type == DType::Bool && job.sourceParts == 2 && filledReal(job, item, 1) != 0;
    return isImaginary ? 1 : realToWhole(job.type, filledReal(job, item, 0));
}

PORTABLE void run(const FillJob& job, Items items) {
    void* result = pointerTo<void>(job.result);
    for (long long item = items.first; item < items.limit; item += items.step) {
        if (isWhole(job.type))
            writeWhole(job.type, result, item, filledWhole(job, item));
        else
            for (int part = 0; part < job.parts; ++part)
                writeReal(job.type, result, item * job.parts + part,
                          roundAsPyTorch(job.type, filledReal(job, item, part)));
    }
}

/// The random numbers that Graph::random specifies. It is written apart from device/philox.cuh, in order to check that.
struct RandomJob {
    Planes seed;
    Planes offset;
    unsigned long long result;
};

PORTABLE void run(const RandomJob& job, Items items) {
    const unsigned long long seed = load<Whole>(job.seed, 0).value, offset = load<Whole>(job.offset, 0).value;
    for (long long item = items.first; item < items.limit; item += items.step) {
        unsigned words[] = {unsigned(item >> 2), unsigned(item >> 34), unsigned(offset), unsigned(offset >> 32)};
        unsigned key[] = {unsigned(seed), unsigned(seed >> 32)};
        for (int round = 0; round < 10; ++round) {
            const unsigned long long products[] = {words[0] * 0xD2511F53ULL, words[2] * 0xCD9E8D57ULL};
            words[0] = unsigned(products[1] >> 32) ^ words[1] ^ key[0];
            words[1] = unsigned(products[1]);
            words[2] = unsigned(products[0] >> 32) ^ words[3] ^ key[1];
            words[3] = unsigned(products[0]);
            key[0] += 0x9E3779B9U;
            key[1] += 0xBB67AE85U;
        }
        pointerTo<float>(job.result)[item] = float(words[item & 3] >> 8) / float(1 << 24);
    }
}
