// A Case bound, planned and ready to run on a Device, with its tensors readable as numbers.
#pragma once

#include "engine/reference/check.h"
#include "engine/reference/input_data.h"

#include <list>

namespace fuselens {

using Numbers = std::vector<double>;

class Execution {
public:
    Execution(Device& device, const Case& source, bool cutEverywhere);

    const Plan& plan() const { return m_plan; }
    /// "fused" or "cut everywhere".
    const char* label() const { return m_cutEverywhere ? "cut everywhere" : "fused"; }

    void run(GeneratorState generator = {});
    /// Row-major, whatever the strides. Outputs count those that are not returned.
    Numbers output(int index) { return read(m_plan.outputs.at(index)); }
    Numbers input(int slot);
    Numbers read(const TensorRef& tensor);
    /// The judge's verdict. It leaves the inputs as they were.
    CheckReport check();

private:
    Numbers read(DevicePointer first, DType type, const Shape& sizes, const Shape& strides);

    Device& m_device;
    bool m_cutEverywhere;
    Graph m_graph;
    Plan m_plan;
    InputData m_inputs;
    std::optional<Executor> m_executor;
};

/// The kernels of all of them are loaded at once, which the emulator needs in order to be quick.
std::list<Execution> prepare(Device& device, const std::vector<Case>& sources, const std::vector<bool>& cuts);

inline std::list<Execution> fusedAndCut(Device& device, const std::vector<Case>& sources) {
    return prepare(device, sources, {false, true});
}

/// For the default Target, with no Device.
Plan planOf(const Case& source, bool cutEverywhere = false);

} // namespace fuselens
