// A well-formed call of every op, on operands of any one type.
#pragma once

#include "tests/script/script.h"

namespace fuselens {

class ExampleCalls {
public:
    /// Declares the operands. Those of elementwise ops pair every edge value with every other.
    explicit ExampleCalls(DType type);

    /// Adds the call with its results as outputs, unless the op refuses the type.
    bool add(std::string_view op);
    const Case& source() const { return m_script.source; }

    static bool isElementwise(std::string_view op);
    /// Every op of `fd.ops`.
    static std::vector<std::string_view> ops();

private:
    Script m_script;
    std::map<std::string_view, std::vector<Given>> m_arguments;
    std::vector<Given> m_elementwise;
};

} // namespace fuselens
