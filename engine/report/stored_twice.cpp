#include "engine/report/stored_twice.h"

#include "engine/report/statistics.h"

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

/// A value, as some views of another.
struct ViewChain {
    int root = 0;
    int views = 0;
    bool transposes = false;
    int line = 0;
};

/// Returns the tensors among a statement's arguments. Sizes stand in lists, and are left out.
std::vector<int> plainOperandsOf(const Statement& statement) {
    std::vector<int> operands;
    for (const auto& [name, argument] : statement.arguments)
        if (const auto* reference = std::get_if<ValueRef>(&argument.value))
            operands.push_back(reference->id);
    return operands;
}

} // namespace

std::vector<StoredTwice> findStoredTwice(const FusionReport& fusion) {
    constexpr std::array<std::string_view, 5> viewOps = {"permute", "reshape", "squeeze", "broadcast", "stride_order"};
    std::map<int, ViewChain> chains;
    const auto chainOf = [&](int value) { return chains.contains(value) ? chains[value] : ViewChain{value}; };
    std::vector<int> returned;
    for (const Statement& statement : fusion.source.definition.statements) {
        const bool isView = std::ranges::count(viewOps, statement.op) > 0 && statement.results.size() == 1;
        if (!isView && statement.op != "add_output")
            continue;
        const std::vector<int> operands = plainOperandsOf(statement);
        if (operands.empty())
            continue;
        const ViewChain chain = chainOf(operands[0]);
        // A reshape of a transpose needs a copy.
        if (isView && chain.transposes && statement.op == "reshape")
            continue;
        if (isView)
            chains[statement.results[0]] = {chain.root, chain.views + 1, chain.transposes || statement.op == "permute",
                                            statement.line};
        else if (operands.size() == 1)
            returned.push_back(operands[0]);
    }
    if (returned.size() != fusion.outputs.size())
        return {};

    std::vector<int> positions = identityAxes(returned.size());
    std::ranges::stable_sort(positions, {}, [&](int position) { return chainOf(returned[position]).views; });
    std::vector<StoredTwice> found;
    std::map<int, int> firstOfRoot;
    std::set<int> storedOps;
    for (const int position : positions) {
        const OutputReport& output = fusion.outputs[position];
        const ViewChain chain = chainOf(returned[position]);
        if (output.viewOfInput || output.op >= std::ssize(fusion.ops))
            continue;
        const int first = firstOfRoot.try_emplace(chain.root, position).first->second;
        if (storedOps.insert(output.op).second && first != position && chain.views > 0)
            found.push_back({position, first, returned[position], returned[first], chain.line, chain.transposes,
                             bytesOfOps(fusion, {output.op})});
    }
    return found;
}

double neededShareOfCopy(const FusionReport& fusion) {
    double twice = 0;
    for (const StoredTwice& stored : findStoredTwice(fusion))
        twice += static_cast<double>(stored.bytes);
    const auto all = static_cast<double>(fusion.compulsoryBytes);
    return twice < all ? 1 - twice / all : 1;
}

} // namespace fuselens
