// The jobs for a matrix product. Its value, its Σ|a·b| and the doubt that it inherits are each plain float64 products,
// of operands that are first packed into panels.

constexpr int tileRows = 4;
constexpr int tileColumns = 8;

/// Copies one measure of a [batch, line, depth] tensor to double[batch][panel][depth][width], padded with zeros.
struct PackJob {
    enum class Measure { Value, Magnitude, Radius };
    Measure measure;
    Planes operand;
    Walk batches;
    long long lines;
    long long lineStride;
    long long depth;
    long long depthStride;
    int width;
    unsigned long long packed;
};

/// An item is one depth of one panel.
PORTABLE void run(const PackJob& job, Items items) {
    const long long panels = (job.lines + job.width - 1) / job.width;
    for (long long item = items.first; item < items.limit; item += items.step) {
        const long long panel = item / job.depth, firstLine = panel % panels * job.width;
        const long long start = seek(job.batches, panel / panels).at[0] + item % job.depth * job.depthStride;
        for (int i = 0; i < job.width; ++i) {
            const long long line = firstLine + i;
            const Real x = line < job.lines ? load<Real>(job.operand, start + line * job.lineStride) : exactly(0.0);
            const double radius = isPoint(x) ? 0 : greater(x.value - x.low, x.high - x.value);
            pointerTo<double>(job.packed)[item * job.width + i] = job.measure == PackJob::Measure::Value ? x.value
                                                                  : job.measure == PackJob::Measure::Radius
                                                                      ? radius
                                                                      : magnitudeOf(x);
        }
    }
}

/// Adds the product of two packed operands to double[batch][row][column], or with `isFirst` sets it.
struct ProductJob {
    unsigned long long left;
    unsigned long long right;
    unsigned long long result;
    long long rows;
    long long columns;
    long long depth;
    bool isFirst;
};

/// An item is a tile. Neighbouring items share panels, which so stay in the cache.
PORTABLE void run(const ProductJob& job, Items items) {
    constexpr long long bandPanels = 8;
    const long long down = (job.rows + tileRows - 1) / tileRows, across = (job.columns + tileColumns - 1) / tileColumns;
    for (long long item = items.first; item < items.limit; item += items.step) {
        const long long batch = item / (down * across), tile = item % (down * across);
        const long long bandStart = tile / (bandPanels * across) * bandPanels, inBand = tile - bandStart * across;
        const long long bandHeight = down - bandStart < bandPanels ? down - bandStart : bandPanels;
        const long long rowPanel = bandStart + inBand % bandHeight, columnPanel = inBand / bandHeight;
        const double* left = pointerTo<double>(job.left) + (batch * down + rowPanel) * job.depth * tileRows;
        const double* right = pointerTo<double>(job.right) + (batch * across + columnPanel) * job.depth * tileColumns;

        double sums[tileRows][tileColumns] = {};
        for (long long k = 0; k < job.depth; ++k) {
            UNROLLED
            for (int i = 0; i < tileRows; ++i) {
                UNROLLED
                for (int j = 0; j < tileColumns; ++j)
                    sums[i][j] += left[k * tileRows + i] * right[k * tileColumns + j];
            }
        }
        for (int i = 0; i < tileRows; ++i) {
            for (int j = 0; j < tileColumns; ++j) {
                const long long row = rowPanel * tileRows + i, column = columnPanel * tileColumns + j;
                if (row >= job.rows || column >= job.columns)
                    continue;
                double& result = pointerTo<double>(job.result)[(batch * job.rows + row) * job.columns + column];
                result = sums[i][j] + (job.isFirst ? 0 : result);
            }
        }
    }
}

/// Adds the bias, and bounds the result. `magnitudes` and `radii` are 0 where they were not computed.
struct MatmulTotalJob {
    Rounding rounding;
    unsigned long long values;
    unsigned long long magnitudes;
    unsigned long long radii;
    Planes bias; ///< Its `value` is 0 when there is none.
    long long biasStride;
    long long columns;
    long long depth;
    bool allowsTf32;
    Planes result;
};

/// The allowance is that of a sum whose partial sums are unknown. The more the terms agree in sign, the more they may
/// be equal, and round alike. Tensor cores, which narrow types use, truncate as they accumulate.
PORTABLE double matmulUnits(DType type, double depth, double sum, double magnitude) {
    const double agreement = magnitude > 0 ? sum / magnitude : 0;
    const double units = 6 * magnitude + (2 * sqrt(depth) + depth / 2 * agreement) * sum;
    return type >= DType::Float ? units : units + depth / 2 * sum + 2 * sqrt(depth) * magnitude;
}

/// An item is an element.
PORTABLE void run(const MatmulTotalJob& job, Items items) {
    const DType type = job.rounding.type;
    for (long long item = items.first; item < items.limit; item += items.step) {
        const Real bias = job.bias.value ? load<Real>(job.bias, item % job.columns * job.biasStride) : exactly(0.0);
        const double product = pointerTo<double>(job.values)[item];
        Real sum = {product + bias.value, product + bias.low, product + bias.high};
        if (job.magnitudes != 0) {
            const double magnitude = pointerTo<double>(job.magnitudes)[item] + magnitudeOf(bias);
            const double radius = job.radii ? pointerTo<double>(job.radii)[item] : 0;
            const double depth = double(job.depth), size = greater(fabs(product), fabs(sum.value)) + radius;
            // TF32 may cut both operands to 10 bits of mantissa, and then sums on the tensor cores as Half does.
            const double operandError = job.allowsTf32 ? (0x1p-9 + 0x1p-20) * magnitude : 0;
            const DType summed = job.allowsTf32 ? DType::Half : type;
            const double slack = radius + operandError + (magnitude > 0 ? depth * tiniestOf(type) : 0) +
                                 matmulUnits(summed, depth, lesser(size, magnitude), magnitude) * unitOf(type);
            if (!isFiniteNumber(sum.value) && radius == 0 && isPoint(bias))
                sum = exactly(sum.value);
            else if (!(magnitude <= largestOf(type)) && heedsOverflow(job.rounding))
                sum = anything(sum.value);
            else
                sum = widened(sum, slack);
        }
        store(job.result, item, settle(job.rounding, sum, item));
    }
}
