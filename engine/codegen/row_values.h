// Writes the values that are the same along a row. A thread usually has one row, and value n is then the variable tn.
// Where the lanes of its vectors are rows, it is the array perRown, with an element for each lane.
#pragma once

#include "engine/codegen/row_storage.h"

namespace fuselens {

class RowValues : RowCode {
public:
    explicit RowValues(const RowCode& code) : RowCode(code), m_vectors(m_kernel, m_part.along) {}

    /// Defines per-row values and whatever they need.
    void define(ValueWriter& values, const std::vector<ValueId>& wanted);
    /// Keeps the `results` that `defineOfRow` defines. Its code runs once for each of the thread's rows, by `lane`.
    void keep(ValueWriter& values, const std::vector<ValueId>& results,
              const std::function<void(ValueWriter&)>& defineOfRow);
    /// Tells `work` where the values defined so far are.
    void offerTo(VectorWork& work) const { work.elements.insert(m_elements.begin(), m_elements.end()); }
    /// Makes the stores at these positions in Program::stores.
    void store(ValueWriter& values, const std::vector<int>& stores);

private:
    void declare(const ValueWriter& values, ValueId id);

    VectorWriter m_vectors;
    std::map<ValueId, std::string> m_elements; ///< The expression for the current lane of each array.
};

} // namespace fuselens
