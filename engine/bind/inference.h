// Types, shapes and mistakes, a statement at a time. The same rules serve a script that is still being recorded, where
// sizes may be unknown, and binding, where none is. What they accept can be lowered with no further check.
#pragma once

#include "engine/bind/inputs.h"
#include "engine/bind/value.h"

#include <functional>
#include <span>
#include <unordered_map>

namespace fuselens {

class Inference {
public:
    /// This is for a script that is being recorded, where sizes that the declarations leave open stay unknown.
    Inference() = default;
    /// `inputs` must outlive this object.
    explicit Inference(std::span<const InputDescription> inputs) : m_inputs(inputs) {}

    /// `statement.results` holds as many new ids as its signature has results; arguments left out take their defaults.
    /// Throws an Error(BadInput) with the statement's line, and is then as it was.
    void add(const Statement& statement);

    /// Returns null for an id that no statement gave.
    const ValueInfo* find(int id) const;
    const ValueInfo& operator[](int id) const { return m_values.at(id); }
    int inputCount() const { return m_inputCount; }
    bool hasInputs() const { return m_inputs.has_value(); }
    /// Returns null while the script is being recorded.
    const InputDescription* input(int slot) const;
    /// The scalar values that decided a size, or another part of the Graph's structure.
    const std::vector<int>& scalarsRead() const { return m_scalarsRead; }

private:
    std::optional<std::span<const InputDescription>> m_inputs;
    std::unordered_map<int, ValueInfo> m_values;
    std::vector<int> m_scalarsRead;
    int m_inputCount = 0;
};

/// The whole Definition on these inputs, whose number must be the number that it declares.
/// `announce` is called before each statement.
Inference infer(const Definition& definition, std::span<const InputDescription> inputs,
                const std::function<void(const Statement&)>& announce = {});

} // namespace fuselens
