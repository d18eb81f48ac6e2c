// Definition + inputs to Graph. A script's mistake is an Error(BadInput) with its line; time is linear in the
// statements.
#pragma once

#include "engine/bind/inputs.h"
#include "engine/ir/graph.h"

#include <span>

namespace fuselens {

class Symbols;

/// The Graph has one input for each description. The scalars whose values it depends on are marked `pinned`. An input
/// that is written in place and returned several times is overwritten by as many outputs, all of one node.
/// Write `fuselens::bind`: with these arguments the bare name also finds std::bind.
/// Where the inputs have open sizes, `symbols` is theirs, and is told which statement each condition comes from.
Graph bind(const Definition& definition, std::span<const InputDescription> inputs, Symbols* symbols = nullptr);
Graph bind(const Case& source);

/// A tensor that `execute` returns, as the script sees it.
struct ReturnedTensor {
    DType type = DType::Float;
    Shape sizes;
    Shape strides; ///< They are an overwritten input's, or else dense in the order that the script asks for.
};

std::vector<ReturnedTensor> returnedTensors(const Graph& graph);
std::vector<ReturnedTensor> returnedTensors(const Definition& definition, std::span<const InputDescription> inputs);
std::vector<ReturnedTensor> returnedTensors(const Case& source);

} // namespace fuselens
