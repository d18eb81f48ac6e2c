// The jobs for a matrix product. Its value, its Σ|a·b| and the doubt that it inherits are each plain float64 products,
// of operands that are first packed into panels.

constexpr int tileRows = 4;
constexpr int tileColumns = 8;

/// For each row of a [batch, row, column] tensor, counts the rows of its matrix that begin with the same signs.
struct LikenessJob {
    Planes operand;
    Walk batches;
    long long rows;
    long long rowStride;
    long long columns; ///< Only this many are compared, and at most 32.
    long long columnStride;
    unsigned long long tables; ///< Each matrix has a hash table of 2 · rows words, with the signs above their count.
    unsigned long long counts; ///< double[batch][row]
};

/// An item is a matrix.
PORTABLE void run(const LikenessJob& job, Items items) {
    const long long slots = 2 * job.rows;
    for (long long item = items.first; item < items.limit; item += items.step) {
        unsigned long long* table = pointerTo<unsigned long long>(job.tables) + item * slots;
        double* counts = pointerTo<double>(job.counts) + item * job.rows;
        const long long start = seek(job.batches, item).at[0];
        for (long long slot = 0; slot < slots; ++slot)
            table[slot] = 0;
        for (long long row = 0; row < job.rows; ++row) {
            unsigned long long signs = 0;
            for (long long column = 0; column < job.columns; ++column)
                signs = 2 * signs +
                        (load<Real>(job.operand, start + row * job.rowStride + column * job.columnStride).value > 0);
            long long slot = scramble(signs) % slots;
            while (table[slot] != 0 && table[slot] >> 32 != signs)
                slot = (slot + 1) % slots;
            table[slot] = (table[slot] | signs << 32) + 1;
            counts[row] = double(slot);
        }
        for (long long row = 0; row < job.rows; ++row)
            counts[row] = double(unsigned(table[static_cast<long long>(counts[row])]));
    }
}

/// Copies one measure of a [batch, line, depth] tensor to double[batch][panel][depth][width], padded with zeros.
struct PackJob {
    enum class Measure { Value, Magnitude, Radius, Square };
    Measure measure;
    bool isRoundedToHalf;         ///< Magnitudes then count as they do for the error of that rounding.
    unsigned long long multiples; ///< Unless it is 0, this double[batch][depth] multiplies the squares.
    Planes operand;
    Walk batches;
    long long lines;
    long long lineStride;
    long long depth;
    long long depthStride;
    int width;
    unsigned long long packed;
};

/// A Half's subnormals are rounded as coarsely as its least normal number, and beyond its largest it has no bound.
PORTABLE double magnitudeAsHalf(double magnitude) {
    return magnitude > 65504 ? infinite() : magnitude > 0 ? greater(magnitude, 0x1p-14) : magnitude;
}

PORTABLE double measureOf(const PackJob& job, Real x, long long batch, long long depth) {
    if (job.measure == PackJob::Measure::Value)
        return x.value;
    if (job.measure == PackJob::Measure::Radius)
        return isPoint(x) ? 0 : greater(x.value - x.low, x.high - x.value);
    const double magnitude = job.isRoundedToHalf ? magnitudeAsHalf(magnitudeOf(x)) : magnitudeOf(x);
    if (job.measure == PackJob::Measure::Magnitude)
        return magnitude;
    return magnitude * magnitude * (job.multiples ? pointerTo<double>(job.multiples)[batch * job.depth + depth] : 1);
}

/// An item is one depth of one panel.
PORTABLE void run(const PackJob& job, Items items) {
    const long long panels = (job.lines + job.width - 1) / job.width;
    for (long long item = items.first; item < items.limit; item += items.step) {
        const long long panel = item / job.depth, firstLine = panel % panels * job.width;
        const long long start = seek(job.batches, panel / panels).at[0] + item % job.depth * job.depthStride;
        for (int i = 0; i < job.width; ++i) {
            const long long line = firstLine + i;
            const Real x = line < job.lines ? load<Real>(job.operand, start + line * job.lineStride) : exactly(0.0);
            pointerTo<double>(job.packed)[item * job.width + i] = measureOf(job, x, panel / panels, item % job.depth);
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

/// What a kernel may do to a product, beyond summing its terms in any order.
struct ProductLatitude {
    bool allowsTf32;
    bool usesTensorCores; ///< Narrow types always may.
    /// Attention rounds its weights to this type at a scale of its own, and leaves out the roundings that the script
    /// has after its softmax. The count includes both kinds, and is 0 for other products.
    DType weightType;
    int weightRoundings;
    bool mayStayUnrounded; ///< An add follows, which may take the sum as it was before its rounding to a narrow type.
};

/// Adds the bias and the residual, and bounds the result. `magnitudes`, `radii` and `squares` are 0 where they were
/// not computed.
struct MatmulTotalJob {
    Rounding rounding;
    unsigned long long values;
    unsigned long long magnitudes;
    unsigned long long radii;
    unsigned long long squares; ///< Σ (a·b)², with each term counted once for every row of b that is like its own.
    Planes bias;                ///< Its `value` is 0 when there is none.
    long long biasStride;
    Planes residual; ///< It is dense, and its `value` too is 0 when there is none.
    long long columns;
    long long depth;
    ProductLatitude latitude;
    Planes result;
};

/// The allowance is that of a sum whose partial sums are unknown. The more the terms agree in sign, the more they may
/// be equal, and round alike. Tensor cores, which narrow types use, truncate as they accumulate.
PORTABLE double matmulUnits(DType type, double depth, double sum, double magnitude) {
    const double agreement = magnitude > 0 ? sum / magnitude : 0;
    const double units = 6 * magnitude + (2 * sqrt(depth) + depth / 2 * agreement) * sum;
    return type >= DType::Float ? units : units + depth / 2 * sum + 2 * sqrt(depth) * magnitude;
}

/// The error from rounding attention's weights. The worst case would hide a 16-bit accumulator, so the errors are taken
/// as a random walk, except that those of like values may add up. A bound lies far out in the walk's tail, whereas a
/// trial errs by a typical amount.
PORTABLE double weightError(const MatmulTotalJob& job, double sum, double magnitude, double squares) {
    const double roundings = job.latitude.weightRoundings;
    const double unit = 0.5 / (1 << formatOf(job.latitude.weightType).mantissa);
    const double walk = sqrt(roundings * squares);
    return unit * lesser(roundings * magnitude,
                         job.rounding.arithmetic == Arithmetic::Bounded ? 4 * walk + roundings * sum : walk);
}

/// An item is an element.
PORTABLE void run(const MatmulTotalJob& job, Items items) {
    const DType type = job.rounding.type;
    for (long long item = items.first; item < items.limit; item += items.step) {
        const Real bias = job.bias.value ? load<Real>(job.bias, item % job.columns * job.biasStride) : exactly(0.0);
        const Real residual = job.residual.value ? load<Real>(job.residual, item) : exactly(0.0);
        const double product = pointerTo<double>(job.values)[item];
        Real sum = {product + bias.value + residual.value, product + bias.low + residual.low,
                    product + bias.high + residual.high};
        if (job.magnitudes != 0) {
            const double magnitude =
                pointerTo<double>(job.magnitudes)[item] + magnitudeOf(bias) + magnitudeOf(residual);
            const double radius = job.radii ? pointerTo<double>(job.radii)[item] : 0;
            const double depth = double(job.depth), size = greater(fabs(product), fabs(sum.value)) + radius;
            // TF32 may cut both operands to 10 bits of mantissa, and then sums on the tensor cores as Half does.
            const double operandError = job.squares
                                            ? weightError(job, size, magnitude, pointerTo<double>(job.squares)[item])
                                        : job.latitude.allowsTf32 ? (0x1p-9 + 0x1p-20) * magnitude
                                                                  : 0;
            const DType summed = job.latitude.allowsTf32 || job.latitude.usesTensorCores ? DType::Half : type;
            const double slack = radius + operandError + (magnitude > 0 ? depth * tiniestOf(type) : 0) +
                                 matmulUnits(summed, depth, lesser(size, magnitude), magnitude) * unitOf(type);
            if (job.squares && !isFiniteNumber(sum.value)) // Attention skips masked tiles, whose 0 · ∞ would be NaN.
                sum = anything(sum.value);
            else if (!isFiniteNumber(sum.value) && radius == 0 && isPoint(bias) && isPoint(residual))
                sum = exactly(sum.value);
            else if (!(magnitude <= largestOf(type)) && heedsOverflow(job.rounding))
                sum = anything(sum.value);
            else
                sum = widened(sum, slack);
        }
        const Arithmetic arithmetic = job.rounding.arithmetic;
        // A trial holds rounded values only, so it stands in for an unrounded one by erring as much.
        if (job.latitude.mayStayUnrounded && arithmetic != Arithmetic::Bounded && arithmetic != Arithmetic::Declared)
            sum = withError(sum, type == DType::Half ? 0x1p-11 : 0x1p-8, 0);
        const Real kept = settle(job.rounding, sum, item);
        store(job.result, item,
              job.latitude.mayStayUnrounded && arithmetic == Arithmetic::Bounded ? either(kept, sum) : kept);
    }
}
