#include "engine/reference/tensor_ops.h"

#include <algorithm>

namespace fuselens {
namespace {

using Measure = portable::PackJob::Measure;

/// The float64 products of measures of two operands.
class Products {
public:
    Products(Machine& machine, const Tensor& left, const Tensor& right, bool roundsLeftToHalf)
        : m_machine(machine), m_left(left), m_right(right), m_roundsLeftToHalf(roundsLeftToHalf),
          m_rank(static_cast<int>(left.sizes.size())),
          m_batches(elementCount(Shape(left.sizes.begin(), left.sizes.end() - 2))) {}

    int64_t rows() const { return m_left.sizes[m_rank - 2]; }
    int64_t columns() const { return m_right.sizes.back(); }
    int64_t depth() const { return m_left.sizes.back(); }

    /// Adds one to `sum`, which it allocates when that is null.
    void add(Block& sum, Measure ofLeft, Measure ofRight) const {
        const Block likeRows = ofRight == Measure::Square ? countLikeRows() : nullptr;
        const Block left = pack(m_left, {ofLeft, m_roundsLeftToHalf}, m_rank - 2, m_rank - 1, portable::tileRows);
        const Block right =
            pack(m_right, {ofRight, false, likeRows ? *likeRows : 0}, m_rank - 1, m_rank - 2, portable::tileColumns);
        const bool isFirst = !sum;
        if (isFirst)
            sum = m_machine.allocate(m_batches * rows() * columns() * sizeof(double));
        m_machine.run(portable::ProductJob{*left, *right, *sum, rows(), columns(), depth(), isFirst},
                      m_batches * ceilDiv(rows(), portable::tileRows) * ceilDiv(columns(), portable::tileColumns),
                      depth() / 4);
    }

private:
    Block countLikeRows() const {
        const int64_t compared = std::min<int64_t>(columns(), 32);
        const Block tables = m_machine.allocate(m_batches * 2 * depth() * sizeof(uint64_t));
        Block counts = m_machine.allocate(m_batches * depth() * sizeof(double));
        m_machine.run(
            portable::LikenessJob{.operand = m_right.planes,
                                  .batches = walkOver(m_right.sizes, identityAxes(m_rank - 2), {m_right.strides}),
                                  .rows = depth(),
                                  .rowStride = m_right.strides[m_rank - 2],
                                  .columns = compared,
                                  .columnStride = m_right.strides.back(),
                                  .tables = *tables,
                                  .counts = *counts},
            m_batches, depth() * compared);
        return counts;
    }

    /// `measuring` gives the fields that say what to measure.
    Block pack(const Tensor& x, const portable::PackJob& measuring, int lineAxis, int depthAxis, int width) const {
        const int64_t items = m_batches * ceilDiv(x.sizes[lineAxis], width) * depth();
        Block packed = m_machine.allocate(items * width * sizeof(double));
        m_machine.run(portable::PackJob{.measure = measuring.measure,
                                        .isRoundedToHalf = measuring.isRoundedToHalf,
                                        .multiples = measuring.multiples,
                                        .operand = x.planes,
                                        .batches = walkOver(x.sizes, identityAxes(m_rank - 2), {x.strides}),
                                        .lines = x.sizes[lineAxis],
                                        .lineStride = x.strides[lineAxis],
                                        .depth = depth(),
                                        .depthStride = x.strides[depthAxis],
                                        .width = width,
                                        .packed = *packed},
                      items, width);
        return packed;
    }

    Machine& m_machine;
    const Tensor& m_left;
    const Tensor& m_right;
    bool m_roundsLeftToHalf;
    int m_rank;
    int64_t m_batches;
};

} // namespace

Tensor matmul(const Computation& computation, std::span<const Tensor> operands, const ProductLatitude& latitude) {
    const Tensor &left = operands[0], &right = operands[1];
    const Products products(computation.machine, left, right,
                            latitude.weightRoundings > 0 && latitude.weightType == DType::Half);
    Block values, magnitudes, radii, squares;
    products.add(values, Measure::Value, Measure::Value);
    if (computation.arithmetic != Arithmetic::Declared)
        products.add(magnitudes, Measure::Magnitude, Measure::Magnitude);
    if (computation.arithmetic != Arithmetic::Declared && latitude.weightRoundings > 0)
        products.add(squares, Measure::Square, Measure::Square);
    if (!left.isExact())
        products.add(radii, Measure::Radius, Measure::Magnitude);
    if (!right.isExact())
        products.add(radii, Measure::Magnitude, Measure::Radius);

    Shape sizes = left.sizes;
    sizes.back() = products.columns();
    Tensor result = newTensor(computation.machine, left.type, sizes, computation.isExact(false, operands));
    const bool hasBias = operands.size() > 2 && operands[2].sizes.size() == 1;
    const Tensor& last = operands.back();
    const Tensor residual =
        operands.size() > (hasBias ? 3 : 2) ? denseCopy(computation.machine, last, last.isExact()) : Tensor();
    computation.machine.run(portable::MatmulTotalJob{.rounding = computation.rounding(left.type, false, operands),
                                                     .values = *values,
                                                     .magnitudes = magnitudes ? *magnitudes : 0,
                                                     .radii = radii ? *radii : 0,
                                                     .squares = squares ? *squares : 0,
                                                     .bias = hasBias ? operands[2].planes : portable::Planes{},
                                                     .biasStride = hasBias ? operands[2].strides[0] : 0,
                                                     .residual = residual.planes,
                                                     .columns = products.columns(),
                                                     .depth = products.depth(),
                                                     .latitude = latitude,
                                                     .result = result.planes},
                            result.count());
    return result;
}

} // namespace fuselens
