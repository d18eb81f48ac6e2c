// A Statement's arguments, read by name with defaults filled in. Each reader refuses an argument of the wrong form.
#pragma once

#include "engine/bind/inference.h"
#include "engine/bind/signatures.h"

#include <fmt/core.h>

#include <list>

namespace fuselens {

/// An integer that is absent until the inputs are known. It may then be an open size.
using OpenInteger = std::optional<Size>;

class Call {
public:
    /// Refuses an unknown op, and missing or unknown arguments.
    Call(const Statement& statement, const Inference& values);

    std::string_view op() const { return m_signature->name; }
    const OpSignature& signature() const { return *m_signature; }
    const Inference& values() const { return m_values; }
    /// The result of a statement that has been inferred.
    const ValueInfo& result(int index = 0) const { return m_values[m_statement.results.at(index)]; }
    /// The scalar values that the readers below have looked into.
    const std::vector<int>& scalarsRead() const { return m_scalarsRead; }

    template <typename... Args>
    [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
        failWith(fmt::format(message, std::forward<Args>(args)...));
    }

    const Argument& argument(std::string_view name) const;
    /// Whether the argument is other than None.
    bool has(std::string_view name) const;
    /// A list's entries. None is an empty list, and anything else a list of one.
    std::span<const Argument> list(std::string_view name) const;

    /// A tensor, a scalar or a bare number.
    const ValueInfo& operand(std::string_view name) { return operand(argument(name), name); }
    const ValueInfo& tensor(std::string_view name) { return tensor(argument(name), name); }
    const ValueInfo& scalar(std::string_view name);
    std::vector<const ValueInfo*> tensors(std::string_view name);
    std::optional<DType> dtype() const;

    /// These read values, which from then on belong to the Graph's structure.
    OpenInteger integer(std::string_view name) { return integer(argument(name), name); }
    std::vector<OpenInteger> integers(std::string_view name);
    /// Reads integers that must be known even while the script is being recorded.
    Shape constants(std::string_view name);
    /// Returns `fallback` for None, and until the value is known.
    double real(std::string_view name, double fallback);
    /// Reads a constant, with None as false.
    bool flag(std::string_view name);
    /// Negative axes wrap. A tensor of rank 0 takes 0 or −1, as in PyTorch.
    int axis(std::string_view name, int rank);
    /// Reads distinct axes, and keeps the order in which they are given.
    Axes axes(std::string_view name, int rank);
    /// A `stride_order` argument, as the axes in memory, outermost first.
    Axes memoryOrder(int rank);

private:
    [[noreturn]] void failWith(const std::string& message) const;
    const ValueInfo& operand(const Argument& argument, std::string_view name);
    const ValueInfo& tensor(const Argument& argument, std::string_view name);
    OpenInteger integer(const Argument& argument, std::string_view name);
    std::optional<Scalar> read(const ValueInfo& value, std::string_view name);

    const Statement& m_statement;
    const Inference& m_values;
    const OpSignature* m_signature;
    std::list<ValueInfo> m_numbers;
    std::vector<int> m_scalarsRead;
};

} // namespace fuselens
