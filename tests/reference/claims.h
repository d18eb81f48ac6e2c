// Judges values that a test has computed itself, as if a kernel had.
#pragma once

#include "engine/reference/judge.h"

#include <random>

namespace fuselens {

using Floats = std::vector<float>;

inline Floats uniformFloats(size_t count, float low, float high, unsigned seed = 1) {
    std::mt19937 generator(seed);
    std::uniform_real_distribution<float> distribution(low, high);
    Floats values(count);
    for (float& value : values)
        value = distribution(generator);
    return values;
}

template <class T>
CallArgument argumentFor(const std::vector<T>& values) {
    return {reinterpret_cast<DevicePointer>(values.data())};
}

/// The verdict on `claimed`, which is dense, as the value of `node`.
template <class T>
OutputCheck judgeClaim(const Graph& graph, const std::vector<CallArgument>& arguments, NodeId node,
                       const std::vector<T>& claimed) {
    const Node& value = graph[node];
    const Claim claim = {
        node, borrowedTensor(argumentFor(claimed).address, value.type, value.shape, denseStrides(value.shape))};
    return judge({hostMachine(), graph, arguments}, {&claim, 1}).checks[0];
}

} // namespace fuselens
