#include "tests/support/random_graph.h"

#include "tests/support/row_fusions.h"

#include <algorithm>
#include <random>

namespace fuselens {
namespace {

class GraphMaker {
public:
    GraphMaker(uint64_t seed, int64_t mostElements, const GraphVariety& variety)
        : m_random(seed), m_mostElements(mostElements), m_variety(variety) {}

    Graph make() {
        m_values.push_back(m_variety.startsWithMiddleNorm ? middleNorm() : input(shape()));
        for (int64_t steps = 2 + below(m_variety.mostSteps - 1); steps > 0; --steps) {
            const NodeId x = below(4) > 0 ? m_values.back() : anyOf(m_values);
            const bool isRare = m_variety.rareOps && !m_graph[x].shape.empty() && below(3) == 0;
            m_values.push_back(isRare ? rareStep(x) : step(x));
        }
        output(m_values.back());
        for (int64_t more = below(3); more > 0; --more)
            output(anyOf(m_values));
        if (m_variety.rareOps)
            overwriteInputs();
        return std::move(m_graph);
    }

private:
    int64_t below(int64_t limit) { return static_cast<int64_t>(m_random() % limit); }
    template <typename T>
    T anyOf(const std::vector<T>& choices) {
        return choices[below(std::ssize(choices))];
    }

    Axes permutation(size_t rank) {
        Axes axes = identityAxes(rank);
        for (auto i = std::ssize(axes) - 1; i > 0; --i)
            std::swap(axes[i], axes[below(i + 1)]);
        return axes;
    }

    Shape shape() {
        Shape sizes(1 + below(4));
        int64_t room = m_mostElements;
        for (const int axis : permutation(sizes.size())) {
            const int64_t size = below(4) == 0
                                     ? 1 + below(room)
                                     : anyOf<int64_t>({1, 2, 3, 4, 6, 8, 12, 16, 24, 33, 64, 97, 128, 320, 1024});
            room /= sizes[axis] = std::min(size, room);
        }
        return partlyOpen(sizes);
    }

    Shape partlyOpen(Shape sizes) {
        for (size_t axis = 0; axis < sizes.size() && m_variety.openSize; ++axis)
            if (const int64_t size = sizes.hints()[axis]; size > 1 && below(4) > 0)
                sizes.set(axis, m_variety.openSize(size));
        return sizes;
    }

    NodeId rawInput(DType type, const Shape& sizes) {
        GraphInput description{.type = type, .sizes = sizes, .strides = denseStrides(sizes)};
        if (below(3) == 0) {
            Shape padded = sizes;
            for (size_t axis = 0; axis < sizes.size(); ++axis)
                padded.set(axis, sizes.symbolic(axis) + (below(4) == 0 ? 1 + below(8) : 0));
            description.strides =
                denseStrides(padded, below(2) ? permutation(sizes.size()) : identityAxes(sizes.size()));
            for (size_t axis = 0; axis < sizes.size(); ++axis)
                if (below(12) == 0)
                    description.strides.set(axis, 0);
        }
        if (below(5) == 0)
            description.alignment = std::max(bytesOf(type), 1 << below(4));
        return m_graph.input(description);
    }

    NodeId input(const Shape& sizes) {
        const DType type = anyOf<DType>({DType::Float, DType::Float, DType::Half, DType::BFloat16, DType::BFloat16,
                                         DType::Bool, DType::Double, DType::Int32});
        return m_graph.cast(rawInput(type, sizes), DType::Float);
    }

    Axes someAxes(size_t rank) {
        Axes axes = below(3) == 0 ? Axes{static_cast<int>(rank) - 1} : permutation(rank);
        axes.resize(1 + below(std::ssize(axes)));
        std::ranges::sort(axes);
        return axes;
    }

    /// Another tensor of this shape: one that exists, a new input, or a smaller one that is broadcast.
    NodeId partner(const Shape& sizes) {
        if (const NodeId other = anyOf(m_values);
            m_graph[other].shape.hints() == sizes.hints() && m_graph[other].shape == sizes)
            return other;
        if (sizes.empty() || below(2) == 0)
            return input(sizes);
        const Axes landings = someAxes(sizes.size());
        Shape smaller;
        for (const int axis : landings)
            smaller.push_back(sizes.symbolic(axis));
        return m_graph.broadcast(input(smaller), sizes, landings);
    }

    /// Splits one axis, and deals all the factors out to new axes, so that the reshape holds for open sizes too.
    NodeId regroup(NodeId x) {
        std::vector<Size> factors = m_graph[x].shape.symbolic();
        const int64_t part = anyOf<int64_t>({2, 3, 4});
        if (Size& size = factors[below(std::ssize(factors))]; size.hint() % part == 0 && isMultipleOf(size, part)) {
            size /= part;
            factors.emplace_back(part);
        }
        std::vector<Size> sizes(1 + below(4), 1);
        const bool keepsOrder = below(2) == 0;
        for (size_t i = 0; i < factors.size(); ++i)
            sizes[keepsOrder ? i * sizes.size() / factors.size() : below(std::ssize(sizes))] *= factors[i];
        return m_graph.reshape(x, sizes);
    }

    NodeId reshape(NodeId x) {
        if (m_variety.openSize)
            return regroup(x);
        int64_t rest = elementCount(m_graph[x].shape);
        Shape sizes;
        for (int64_t axes = below(4); axes > 0; --axes) {
            int64_t size = 1 + below(std::min<int64_t>(rest, 40));
            while (rest % size != 0)
                --size;
            sizes.push_back(size);
            rest /= size;
        }
        sizes.insert(sizes.begin() + below(std::ssize(sizes) + 1), rest);
        return m_graph.reshape(x, sizes);
    }

    NodeId slice(NodeId x, int axis) {
        Shape sizes = m_graph[x].shape;
        Shape starts(sizes.size());
        const Size size = sizes.symbolic(axis);
        const Size start = below(2) ? size / 2 : Size(below(size.hint()));
        const Size rest = size - start;
        const int64_t length = below(2) ? rest.hint() : 1 + below(rest.hint());
        starts.set(axis, start);
        // An open slice either has a fixed length, or stops a fixed distance before the end.
        sizes.set(axis, 2 * length > rest.hint() ? rest - (rest.hint() - length) : Size(length));
        return m_graph.slice(x, starts, sizes);
    }

    NodeId grow(NodeId x, int axis) {
        Shape sizes = m_graph[x].shape;
        Shape before(sizes.size());
        Shape after(sizes.size());
        switch (below(4)) {
        case 0:
            before[axis] = std::min(sizes.hints()[axis], anyOf<int64_t>({0, 1, 4, 8}));
            after[axis] = std::min(sizes.hints()[axis], anyOf<int64_t>({0, 3, 8}));
            return m_graph.pad(x, m_graph.constant(DType::Float, 0.5), before, after);
        case 1: return m_graph.cat({slice(x, axis), partner(sizes)}, axis);
        case 2: {
            std::vector<NodeId> pieces(2 + below(7));
            std::ranges::generate(pieces, [&] { return slice(x, axis); });
            return m_graph.cat(pieces, axis);
        }
        default:
            Axes landings = identityAxes(sizes.size() + 1);
            axis += static_cast<int>(below(2));
            landings.erase(landings.begin() + axis);
            std::vector<Size> grown = sizes.symbolic();
            grown.insert(grown.begin() + axis, 2 + below(3));
            return m_graph.broadcast(x, grown, landings);
        }
    }

    NodeId elementwise(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        switch (below(8)) {
        case 0: return m_graph.elementwise(anyOf<Op>({Op::Neg, Op::Abs, Op::Tanh, Op::Sigmoid, Op::Relu}), {x});
        case 1: return m_graph.cast(m_graph.cast(x, DType::BFloat16), DType::Float);
        case 2: {
            const NodeId kept =
                m_graph.elementwise(Op::Lt, {m_graph.random(sizes), m_graph.constant(DType::Float, 0.75)});
            return m_graph.elementwise(Op::Where, {kept, x, m_graph.constant(DType::Float, 0.0)});
        }
        case 3: {
            const NodeId count = m_graph.cast(m_graph.reshape(m_graph.iota(symbolicCount(sizes)), sizes), DType::Float);
            return m_graph.elementwise(Op::Add, {x, m_graph.elementwise(Op::Sin, {count})});
        }
        default: return m_graph.elementwise(anyOf<Op>({Op::Add, Op::Sub, Op::Mul, Op::Maximum}), {x, partner(sizes)});
        }
    }

    NodeId gather(NodeId x, int axis) {
        Shape sizes = m_graph[x].shape;
        const Size size = sizes.symbolic(axis);
        const int64_t length = 1 + below(size.hint());
        sizes.set(axis, 2 * length > size.hint() ? size - (size.hint() - length) : Size(length));
        if (below(2) == 0)
            return m_graph.gather(x, rawInput(DType::Int, sizes), axis);
        return m_graph.gather(x, m_graph.broadcast(rawInput(DType::Int32, {sizes.symbolic(axis)}), sizes, {axis}),
                              axis);
    }

    NodeId linear(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        const Size terms = sizes.symbolicBack();
        const Size rows = symbolicCount(sizes) / terms;
        const int64_t width =
            1 + below(std::clamp<int64_t>(m_mostElements / std::max(rows.hint(), terms.hint()), 1, 70));
        const NodeId weights =
            m_graph.permute(below(2) ? rawInput(DType::Float, {width, terms}) : input({width, terms}), {1, 0});
        return m_graph.matmul(m_graph.reshape(x, {rows, terms}), weights, below(2) ? input({width}) : noNode);
    }

    NodeId step(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        if (sizes.empty())
            return m_graph.elementwise(Op::Add, {anyOf(m_values), x});
        const auto axis = static_cast<int>(below(std::ssize(sizes)));
        switch (below(14)) {
        case 0:
        case 1: return reshape(x);
        case 2:
        case 3: return m_graph.permute(x, permutation(sizes.size()));
        case 4: return slice(x, axis);
        case 5:
        case 6:
            return symbolicCount(sizes).hint() > m_mostElements || sizes.size() > 4 ? slice(x, axis) : grow(x, axis);
        case 7:
        case 8:
            return m_graph.reduce(anyOf<Reduction>({Reduction::Sum, Reduction::Sum, Reduction::Max, Reduction::Min}), x,
                                  someAxes(sizes.size()));
        case 9:
            return below(2) ? softmaxOf(m_graph, x, someAxes(sizes.size()))
                            : standardised(m_graph, x, someAxes(sizes.size()));
        case 10: return below(2) ? gather(x, axis) : linear(x);
        default: return elementwise(x);
        }
    }

    NodeId middleNorm() {
        const int64_t batch = 1 + below(3);
        const int64_t multiple = anyOf<int64_t>({2, 4, 8, 8});
        const int64_t room = std::max<int64_t>(m_mostElements / (batch * multiple), 1);
        // Long axes need a cluster, but one is worth it only if there are also several vectors inside the axis.
        const int64_t length = 2 + below(std::clamp<int64_t>(room / 16, 1, 4000));
        const int64_t inner = multiple * (1 + below(std::max<int64_t>(room / length, 1)));
        NodeId x = m_values.emplace_back(input(partlyOpen({batch, length, inner})));
        for (int64_t norms = 1 + below(2); norms > 0; --norms) {
            x = below(2) ? elementwise(x) : x;
            m_values.push_back(m_graph.reduce(anyOf<Reduction>({Reduction::Sum, Reduction::Max}), x, {1}));
            x = below(2) ? softmaxOf(m_graph, x, {1}) : standardised(m_graph, x, {1});
        }
        output(x);
        return x;
    }

    NodeId spreadBack(NodeId reduced, const Shape& sizes, const Axes& axes) {
        Axes landings = identityAxes(sizes.size());
        std::erase_if(landings, [&](int axis) { return std::ranges::binary_search(axes, axis); });
        return m_graph.broadcast(reduced, sizes, landings);
    }

    /// Of one tensor, along the same axes or others. Each is an output, or goes back into the elements.
    NodeId severalReductions(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        NodeId result = x;
        Axes axes = someAxes(sizes.size());
        for (int64_t count = 2 + below(below(8) == 0 ? 40 : 4); count > 0; --count) {
            axes = below(3) == 0 ? someAxes(sizes.size()) : axes;
            const NodeId reduced =
                m_graph.reduce(anyOf<Reduction>({Reduction::Sum, Reduction::Max}), elementwise(x), axes);
            if (below(2) == 0)
                output(reduced);
            else
                result = m_graph.elementwise(Op::Sub, {result, spreadBack(reduced, sizes, axes)});
        }
        return result;
    }

    /// In Bool, an integer type, Half or Double.
    NodeId typedReduction(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        const auto type = anyOf<DType>({DType::Bool, DType::Int32, DType::Int, DType::Half, DType::Double});
        const bool wraps = isInteger(type);
        const auto reduction = wraps ? anyOf<Reduction>({Reduction::Sum, Reduction::Prod, Reduction::Min})
                                     : anyOf<Reduction>({Reduction::Max, Reduction::Min});
        const Axes axes = someAxes(sizes.size());
        const NodeId reduced = m_graph.reduce(reduction, rawInput(type, sizes), axes);
        m_graph.output(reduced);
        const NodeId bounded = m_graph.elementwise(Op::Tanh, {m_graph.cast(reduced, DType::Float)});
        return m_graph.elementwise(Op::Add, {x, spreadBack(bounded, sizes, axes)});
    }

    NodeId throughEmpty(NodeId x, int axis) {
        const Shape sizes = m_graph[x].shape;
        Shape none = sizes;
        none.set(axis, 0);
        const NodeId empty =
            below(2) ? input(none) : m_graph.elementwise(Op::Neg, {m_graph.slice(x, Shape(sizes.size()), none)});
        if (below(2) == 0)
            output(empty);
        if (below(2) == 0)
            return m_graph.cat({empty, x, empty}, axis);
        const NodeId sum = m_graph.reduce(Reduction::Sum, empty, {axis});
        return m_graph.elementwise(Op::Add, {x, spreadBack(sum, sizes, {axis})});
    }

    /// A product with computed values on both sides.
    NodeId gramMatrix(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        const Size rows = symbolicCount(sizes) / sizes.symbolicBack();
        const NodeId matrix = m_graph.reshape(x, {rows, sizes.symbolicBack()});
        const NodeId turned = m_graph.permute(matrix, {1, 0});
        return rows.hint() < sizes.hints().back() ? m_graph.matmul(matrix, turned) : m_graph.matmul(turned, matrix);
    }

    /// Scales each row by a product that has one column.
    NodeId gated(NodeId x) {
        const Size terms = m_graph[x].shape.symbolicBack();
        const Shape sizes{symbolicCount(m_graph[x].shape) / terms, terms};
        const NodeId matrix = m_graph.reshape(x, sizes);
        const NodeId gate = m_graph.matmul(matrix, input({terms, 1}), below(2) ? input({1}) : noNode);
        return m_graph.elementwise(Op::Mul, {matrix, m_graph.broadcast(gate, sizes, {0, 1})});
    }

    NodeId standAlone(NodeId x, int axis) {
        const Shape sizes = m_graph[x].shape;
        switch (below(3)) {
        case 0: return m_graph.scan(Reduction::Max, x, axis);
        case 1: return m_graph.gather(x, m_graph.sort(rawInput(DType::Int32, sizes), axis, below(2) == 0), axis);
        default:
            return m_graph.scatter(x, rawInput(DType::Int, sizes), partner(sizes), axis, sizes.hints()[axis] % 2 == 0);
        }
    }

    /// Compares a value with its own maximum, which works only if every place that computes it rounds it alike.
    NodeId keptAtMaximum(NodeId x) {
        const Shape sizes = m_graph[x].shape;
        const auto product = [&](NodeId factor) { return m_graph.elementwise(Op::Mul, {factor, partner(sizes)}); };
        const NodeId scaled = product(x);
        const NodeId y = below(2) ? scaled : m_graph.elementwise(anyOf<Op>({Op::Add, Op::Sub}), {scaled, product(x)});
        const Axes axes = someAxes(sizes.size());
        const NodeId gap =
            m_graph.elementwise(Op::Sub, {y, spreadBack(m_graph.reduce(Reduction::Max, y, axes), sizes, axes)});
        const NodeId zero = m_graph.constant(DType::Float, 0.0);
        return m_graph.elementwise(Op::Where, {m_graph.elementwise(Op::Eq, {gap, zero}), x, gap});
    }

    NodeId rareStep(NodeId x) {
        const auto axis = static_cast<int>(below(std::ssize(m_graph[x].shape)));
        switch (below(10)) {
        case 0: return m_graph.boundary(x);
        case 1:
        case 2: return severalReductions(x);
        case 3: return typedReduction(x);
        case 4: return throughEmpty(x, axis);
        case 5: return below(2) ? gramMatrix(x) : gated(x);
        case 6: return standAlone(x, axis);
        case 7:
        case 8: return keptAtMaximum(x);
        default:
            const NodeId scalar = m_graph.input({.isTensor = false, .type = DType::Double});
            return m_graph.elementwise(Op::Mul, {x, m_graph.cast(scalar, DType::Float)});
        }
    }

    /// Some floating inputs receive a value that has as many elements, as it is or in another order.
    void overwriteInputs() {
        for (int slot = 0; slot < std::ssize(m_graph.inputs); ++slot) {
            const GraphInput input = m_graph.inputs[slot];
            std::vector<NodeId> choices = m_values;
            std::erase_if(choices, [&](NodeId x) {
                return !isSame(symbolicCount(m_graph[x].shape), symbolicCount(input.sizes));
            });
            if (!input.isTensor || !isFloating(input.type) || std::ranges::count(input.strides.hints(), 0) > 0 ||
                choices.empty() || below(2) == 0)
                continue;
            m_graph.output(m_graph.cast(m_graph.reshape(anyOf(choices), input.sizes), input.type));
            m_graph.outputs.back().overwrites = slot;
        }
    }

    void output(NodeId x) {
        m_graph.output(below(2) ? x : m_graph.cast(x, DType::BFloat16));
        if (below(3) == 0)
            m_graph.outputs.back().order = permutation(m_graph[x].shape.size());
    }

    std::mt19937_64 m_random;
    int64_t m_mostElements;
    GraphVariety m_variety;
    Graph m_graph;
    std::vector<NodeId> m_values; ///< All Float.
};

} // namespace

Graph randomGraph(uint64_t seed, int64_t mostElements, const GraphVariety& variety) {
    return GraphMaker(seed, mostElements, variety).make();
}

} // namespace fuselens
