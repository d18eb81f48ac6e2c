// Writes a Program's values as scalar statements. Value n is the variable tn; constants and parameters stand inline.
#pragma once

#include "engine/codegen/kernel_text.h"

#include <functional>

namespace fuselens {

/// Whether an op's code is long enough to be worth a call where a kernel has many like it.
inline bool isCostly(Op op) {
    return infoOf(op).cost >= 20;
}

/// A copy remembers what was defined when it was made, so an inner scope works on a copy.
class ValueWriter {
public:
    ValueWriter(KernelText& kernel, const Program& program)
        : m_kernel(kernel), m_program(program), m_defined(program.values.size()) {}

    /// For an inner scope that uses the same values under other indices.
    ValueWriter withProgram(const Program& program) const;

    /// From here on, values mean something only where `live` holds, so no index is reported as out of range elsewhere.
    void computeOnlyWhere(std::string live) { m_live = std::move(live); }

    /// Defines the values and whatever they need.
    void define(const std::vector<ValueId>& values);
    /// Defines one value, whose operands are defined. A load happens only where `condition` holds, if one is given.
    void defineOne(ValueId id, const std::string& condition = "");
    void defineAs(ValueId id, const std::string& expression);

    /// The undefined values that `values` need, ascending, looking no further than those that are `given`.
    std::vector<ValueId> missing(const std::vector<ValueId>& values,
                                 const std::function<bool(ValueId)>& given = {}) const;

    /// The value, converted to `type` if it has another.
    std::string text(ValueId id, DType type) const;
    std::string text(ValueId id) const { return text(id, m_program[id].type); }
    std::string typeText(ValueId id) const;
    /// The expression that loads one element.
    std::string loadText(ValueId id, const std::string& condition) const;
    /// "seed, offset" of a Random.
    std::string generatorText(ValueId id) const;

    /// Defines the stored value if need be, and stores it.
    void store(const TensorStore& store);

    /// The C++ type of a reduction's running state; see resources/device/reduce.cuh.
    std::string stateType(ValueId reduction) const;
    /// What a reduction adds: its term, or the two factors of a product that is fused into the sum.
    std::vector<ValueId> termOf(ValueId reduction) const;
    /// The C++ type of that term.
    std::string termType(ValueId reduction) const;
    /// Defines a reduction's value from its finished `state`, and also that of a mean that shares the state.
    void defineFromState(ValueId reduction, std::string state);
    /// Defines a reduction's value from `expression`, which has the accumulator's type.
    void defineResult(ValueId reduction, const std::string& expression);

private:
    std::string computeText(const Value& value) const;
    bool comesFromMathLibrary(ValueId id) const;
    std::string callText(Op op, DType type, const std::vector<std::string>& operands) const;

    KernelText& m_kernel;
    const Program& m_program;
    std::vector<bool> m_defined;
    std::string m_live;
};

} // namespace fuselens
