// The one table of the calls that a Definition may hold: canonical names, parameters, defaults and result counts.
// Front ends map older spellings onto it, and write `shape`, `tensor_sizes` and `at` as `size` statements and lists.
#pragma once

#include "engine/report/definition.h"

#include <span>
#include <string_view>

namespace fuselens {

struct OpParameter {
    std::string_view name;
    std::optional<Argument> fallback; ///< A required parameter has none. DataType.Null is written as None.
    bool keywordOnly = false;
};

/// Wherever a Scalar value may stand, so may a bare number; wherever a list of axes may, so may a single axis.
struct OpSignature {
    std::string_view name;
    std::vector<OpParameter> parameters;
    int results = 1;
};

/// `define_tensor`, `define_scalar` (an input when `value` is None), `add_output`, and every op of `fd.ops`.
std::span<const OpSignature> opSignatures();
/// Returns null for a name that is not in the table.
const OpSignature* signatureNamed(std::string_view name);
/// Such statements take the arguments of `execute`, in order.
bool declaresInput(const Statement& statement);
/// The ops that nvFuser has and Fuselens refuses.
std::span<const std::string_view> refusedOps();

} // namespace fuselens
