#include "engine/report/op_patterns.h"

#include "engine/ir/ops.h"
#include "engine/report/comparison.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// A longer name would not fit on a card.
constexpr size_t maxNamedPatterns = 3;
constexpr size_t maxNamedOps = 2;

bool isOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool multiplies(const OpReport& op) {
    return isOneOf(op.name, {"mul", "mul_add", "add_mul", "mul_sub", "sub_mul"});
}

/// Returns true if a reduction runs over the batch, which is the first axis. Only its line of IR lists its axes.
bool reducesBatch(const OpReport& reduction) {
    return reduction.text.find("axes=[0") != std::string::npos;
}

/// Returns a rough cost for each element that an op reads. It only has to put ops in order.
double costPerElement(const OpReport& op) {
    constexpr double heavy = 1000; // Products, sorts and the like outweigh any elementwise op.
    constexpr double reducing = 50;
    if (const std::optional<Op> elementwise = opNamed(op.name))
        return infoOf(*elementwise).cost;
    if (multiplies(op) || isOneOf(op.name, {"iota", "pad", "cat"}))
        return 2;
    return isOneOf(op.name, {"matmul", "argsort", "scan", "scatter"}) ? heavy : reducing;
}

} // namespace

OpPatterns::OpPatterns(const FusionReport& fusion) : m_fusion(fusion), m_origins(originsOfOps(fusion)) {
    m_marks.reserve(fusion.ops.size());
    for (int op = 0; op < std::ssize(fusion.ops); ++op)
        m_marks.push_back(markOf(op));
    markNormGradients();
    markSoftmaxGradients();
    markNormalisedElements();
}

int OpPatterns::operand(int op, size_t position) const {
    return op >= 0 && position < at(op).operands.size() ? m_origins[at(op).operands[position]] : -1;
}

int OpPatterns::operandNamed(int op, std::string_view name) const {
    return ancestorNamed(op, {name}, 1);
}

int OpPatterns::ancestorNamed(int op, std::initializer_list<std::string_view> names, int depth) const {
    constexpr size_t maxOperands = 3; // Only a cat has more, and following all of those could take long.
    for (size_t position = 0; depth > 0 && position < maxOperands && operand(op, position) >= 0; ++position) {
        const int source = operand(op, position);
        const int found = isOneOf(at(source).name, names) ? source : ancestorNamed(source, names, depth - 1);
        if (found >= 0)
            return found;
    }
    return -1;
}

bool OpPatterns::hasConstantNear(int op, std::string_view digits, int depth) const {
    if (at(op).name == "constant")
        return at(op).text.find(digits) != std::string::npos;
    return depth > 0 && std::ranges::any_of(at(op).operands, [&](int source) {
               return at(op).name != "cat" && hasConstantNear(m_origins[source], digits, depth - 1);
           });
}

int OpPatterns::sigmoidArgument(int op) const {
    if (op < 0)
        return -1;
    if (at(op).name == "sigmoid")
        return operand(op, 0);
    const int denominator = isOneOf(at(op).name, {"reciprocal", "div"}) ? operandNamed(op, "add") : -1;
    return operand(operandNamed(operandNamed(denominator, "exp"), "neg"), 0);
}

OpPatterns::Mark OpPatterns::markOfActivation(int op) const {
    const std::string& name = at(op).name;
    const int first = operand(op, 0);
    const int second = operand(op, 1);
    if (name == "relu" || (name == "where" && first >= 0 && at(first).name == "gt" && operand(first, 0) == second &&
                           at(operand(op, 2) < 0 ? op : operand(op, 2)).name == "constant"))
        return {"ReLU"};
    // GELU's constants are 1/√2 or √2 inside erf, and √(2/π) inside tanh. Its derivative squares the tanh, or has an
    // exponential that is scaled by 1/√(2π) or 2/√π.
    if ((name == "erf" && (hasConstantNear(op, "0.707", 2) || hasConstantNear(op, "1.414", 2))) ||
        (name == "tanh" && hasConstantNear(op, "0.7978", 3)))
        return {"GELU"};
    if (!multiplies(at(op)) && name != "div")
        return {name == "silu" ? "SiLU" : ""};
    const bool squaresTanh = second >= 0 && m_marks[second].pattern == "GELU" &&
                             (second == first || second == operand(op, 2)) && at(second).name == "tanh";
    const bool scalesDensity =
        ancestorNamed(op, {"exp"}, 2) >= 0 && (hasConstantNear(op, "0.3989", 2) || hasConstantNear(op, "1.128", 2));
    if (squaresTanh || scalesDensity)
        return {"GELU", true};
    if (first < 0 || second < 0)
        return {};
    if (name == "div" ? sigmoidArgument(op) == first
                      : sigmoidArgument(first) == second || sigmoidArgument(second) == first)
        return {"SiLU"};
    const auto gates = [&](int gate, int other) {
        return m_marks[gate].pattern == "SiLU" && elementsOf(at(other)) >= elementsOf(at(gate));
    };
    return {name != "div" && (gates(first, second) || gates(second, first)) ? "SwiGLU" : ""};
}

OpPatterns::Mark OpPatterns::markOfNorm(int rsqrt) const {
    constexpr int reach = 4; // This allows for a division by the count, a correction and an epsilon.
    const int reduction = ancestorNamed(rsqrt, {"squared_deviations", "sum", "mean"}, reach);
    const int terms = operand(reduction, 0);
    if (terms < 0)
        return {};
    const bool squares = at(terms).name == "pow" || (at(terms).name == "mul" && operand(terms, 0) == operand(terms, 1));
    const bool isCentred = at(reduction).name == "squared_deviations" || (squares && operandNamed(terms, "sub") >= 0);
    if (!isCentred)
        return {squares ? "RMSNorm" : "", false, true};
    if (reducesBatch(at(reduction)))
        return {"BatchNorm", false, true};
    // A group norm first splits the channels of each image into groups.
    const bool regroups = at(reduction).shape.size() == 2 && at(terms).shape.size() >= 4;
    return {regroups ? "GroupNorm" : "LayerNorm", false, true};
}

OpPatterns::Mark OpPatterns::markOf(int op) const {
    const std::string& name = at(op).name;
    if (name.starts_with("attention"))
        return {"attention", name.ends_with("backward")};
    if (name == "matmul")
        return {"matmul"};
    if (name == "rsqrt")
        return markOfNorm(op);
    if (name == "sum_exp")
        return {"softmax"};
    if (name == "log" && operandNamed(op, "sum_exp") >= 0)
        return {"log-softmax"};
    if (isOneOf(name, {"lt", "le", "gt", "ge"}) && ancestorNamed(op, {"uniform"}, 2) >= 0)
        return {"dropout"};
    // RoPE swaps the halves of each head and negates one. Its gradient pads the halves, where the forward joins them.
    if (const int negated = isOneOf(name, {"cat", "pad"}) ? operandNamed(op, "neg") : -1; negated >= 0) {
        int view = at(negated).operands.empty() ? negated : at(negated).operands.front();
        while (view != m_origins[view] && at(view).name != "slice")
            view = at(view).operands.front();
        return {at(view).name == "slice" ? "RoPE" : "", name == "pad"};
    }
    // Only the derivative of a sigmoid subtracts it from 1.
    if (const int subtracted = operand(op, 1); name == "sub" && subtracted >= 0 && isLeaf(at(operand(op, 0))))
        for (const int candidate : {subtracted, operand(subtracted, 0), operand(subtracted, 1)})
            if (at(operand(op, 0)).name == "constant" && sigmoidArgument(candidate) >= 0)
                return {"sigmoid", true};
    return markOfActivation(op);
}

/// A norm's gradient takes the saved 1/σ as an input, with one value for each sum, and feeds those sums back into every
/// element. RMSNorm's has one such sum. The others' also sum the gradient itself.
void OpPatterns::markNormGradients() {
    const int count = static_cast<int>(m_fusion.ops.size());
    std::vector<bool> feedsBack(count);
    std::set<double> savedSizes;
    for (int op = count - 1; op >= 0; --op)
        for (size_t position = 0; computes(at(op)) && position < at(op).operands.size(); ++position) {
            const int source = operand(op, position);
            const bool widens = elementsOf(at(op)) > elementsOf(at(source));
            if (widens || (feedsBack[op] && elementsOf(at(op)) == elementsOf(at(source))))
                feedsBack[source] = true;
            if (at(source).name == "input" && multiplies(at(op)))
                savedSizes.insert(elementsOf(at(source)));
        }
    std::map<double, std::vector<int>> sumsOfSize;
    for (int op = 0; op < count; ++op)
        if (at(op).name == "sum" && feedsBack[op] && !at(op).operands.empty() && elementsOf(at(op)) > 1 &&
            savedSizes.contains(elementsOf(at(op))))
            sumsOfSize[elementsOf(at(op))].push_back(op);
    const auto isForwardNorm = [](const Mark& mark) { return mark.isStatistic && !mark.pattern.empty(); };
    if (std::ranges::any_of(m_marks, isForwardNorm))
        return;
    for (const auto& [size, sums] : sumsOfSize) {
        if (std::ranges::none_of(sums, [&](int sum) { return multiplies(at(operand(sum, 0))); }))
            continue;
        const bool alongRows = !reducesBatch(at(sums.front()));
        if (!alongRows && sums.size() == 1)
            continue;
        const std::string_view norm = !alongRows ? "BatchNorm" : sums.size() == 1 ? "RMSNorm" : "LayerNorm";
        for (const int op : sums)
            m_marks[op] = {norm, true, true};
    }
}

/// A softmax's gradient is y·(g − Σ g·y), in which the same y scales the terms and then their sum.
void OpPatterns::markSoftmaxGradients() {
    const auto takes = [&](int op, int value) {
        return std::ranges::any_of(at(op).operands, [&](int source) { return m_origins[source] == value; });
    };
    for (int op = 0; op < std::ssize(m_marks); ++op) {
        if (!multiplies(at(op)) || !m_marks[op].pattern.empty())
            continue;
        const int difference = operandNamed(op, "sub");
        const int sum = operandNamed(difference >= 0 ? difference : op, "sum");
        const int terms = operand(sum, 0);
        if (terms < 0 || at(terms).name != "mul" || !m_marks[sum].pattern.empty())
            continue;
        for (const size_t side : {0, 1})
            if (const int y = operand(terms, side), g = operand(terms, 1 - side);
                y != g && takes(op, y) && (difference >= 0 ? takes(difference, g) : takes(op, terms)))
                m_marks[op] = {"softmax", true};
    }
}

/// Follows each statistic to the first op that applies it to the elements.
void OpPatterns::markNormalisedElements() {
    std::vector<int> statisticBehind(m_marks.size(), -1);
    for (int op = 0; op < std::ssize(m_marks); ++op) {
        if (m_marks[op].isStatistic && !m_marks[op].pattern.empty())
            statisticBehind[op] = op;
        for (size_t position = 0; computes(at(op)) && position < at(op).operands.size(); ++position) {
            const int statistic = statisticBehind[operand(op, position)];
            if (statistic < 0 || statisticBehind[op] == op)
                continue;
            if (elementsOf(at(op)) <= elementsOf(at(statistic)))
                statisticBehind[op] = statistic;
            else
                m_marks[op] = {m_marks[statistic].pattern, m_marks[statistic].isBackward};
        }
    }
}

std::string OpPatterns::costliestOf(std::span<const int> ops) const {
    std::map<std::string, double> costs;
    for (const int op : ops) {
        if (!computes(at(op)))
            continue;
        const bool readsAll = !at(op).operands.empty() && at(op).name != "gather";
        const double elements = std::max(elementsOf(at(op)), readsAll ? elementsOf(at(at(op).operands.front())) : 0);
        costs[multiplies(at(op)) ? "mul" : at(op).name] += costPerElement(at(op)) * elements;
    }
    std::vector<std::string> names;
    names.reserve(costs.size());
    for (const auto& [name, cost] : costs)
        names.push_back(name);
    std::ranges::stable_sort(names, std::greater<>(), [&](const std::string& name) { return costs.at(name); });
    names.resize(std::min(names.size(), maxNamedOps));
    return names.empty() ? "copy" : joined(names, ", ");
}

std::string OpPatterns::nameOf(std::span<const int> ops) const {
    std::vector<std::string_view> patterns;
    std::set<std::string_view> applied;
    bool isBackward = m_fusion.source.role.pass == "backward";
    for (const int op : ops) {
        const Mark& mark = m_marks[op];
        if (mark.pattern.empty())
            continue;
        if (std::ranges::count(patterns, mark.pattern) == 0)
            patterns.push_back(mark.pattern);
        if (!mark.isStatistic)
            applied.insert(mark.pattern);
        isBackward = isBackward || mark.isBackward;
    }
    // Each of these patterns holds the one that follows it.
    constexpr std::pair<std::string_view, std::string_view> wholesAndParts[] = {
        {"SwiGLU", "SiLU"}, {"SwiGLU", "sigmoid"}, {"SiLU", "sigmoid"}, {"log-softmax", "softmax"}};
    for (const auto& [whole, part] : wholesAndParts)
        if (applied.contains(whole))
            std::erase(patterns, part);
    if (patterns.empty())
        return costliestOf(ops);
    std::vector<std::string> names(patterns.begin(), patterns.begin() + std::min(patterns.size(), maxNamedPatterns));
    const bool onlyReduces = applied.empty();
    return joined(names, " + ") + (isBackward ? " backward" : "") +
           (!onlyReduces ? ""
            : isBackward ? " sums"
                         : " statistics");
}

} // namespace fuselens
