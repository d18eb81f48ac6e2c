// Chooses which sizes of a fusion's inputs are open, and reads their values from later calls. The first call is planned
// for its exact sizes. A size is opened once a second value for it has arrived.
#pragma once

#include "engine/bind/inputs.h"
#include "engine/ir/graph.h"
#include "engine/ir/symbols.h"

#include <memory>

namespace fuselens {

/// One integer among a call's inputs.
struct InputNumber {
    enum class Part { Size, Stride, Scalar };
    int slot = 0;
    Part part = Part::Size;
    int axis = 0;

    /// It is absent where these inputs have no such integer.
    std::optional<int64_t> valueIn(std::span<const InputDescription> inputs) const;
    /// Returns a name such as "input0.size(1)".
    std::string name() const;
};

using CallDescription = std::vector<InputDescription>;

class OpenInputs {
public:
    /// Opens what differs between `inputs` and the `earlier` calls. `bound` is the Graph of `inputs`, and tells which
    /// scalars are sizes. Sizes that have always been equal share a symbol until a call tells them apart.
    OpenInputs(std::span<const InputDescription> inputs, const Graph& bound, std::span<const CallDescription> earlier);

    bool isAnyOpen() const { return !m_sources.empty(); }
    const std::shared_ptr<Symbols>& symbols() const { return m_symbols; }
    /// Describes the inputs in terms of the symbols' current solutions. This is what `bind` takes.
    const CallDescription& describe();
    /// Returns the latest description again.
    const CallDescription& described() const { return m_described; }

    /// Reads the symbols' values from another call. It returns false if the call differs from the latest description in
    /// anything else than those values. The values of scalars that are not open are not compared.
    bool read(std::span<const InputDescription> inputs, SizeValues& values) const;
    /// Says what `read` would find different, or nothing.
    std::string differenceFrom(std::span<const InputDescription> inputs) const;

private:
    /// A stride that is the product of the size and the stride of an axis inside it.
    struct DenseStride {
        int slot = 0;
        int axis = 0;
        int inner = 0;
    };

    void open(InputNumber number, std::span<const CallDescription> earlier);
    void openStrides(int slot, std::span<const CallDescription> earlier);
    bool readSymbols(std::span<const InputDescription> inputs, SizeValues& values) const;

    std::shared_ptr<Symbols> m_symbols = std::make_shared<Symbols>();
    CallDescription m_exact;
    CallDescription m_described;
    std::vector<InputNumber> m_sources;      ///< It is indexed by symbol.
    std::vector<DenseStride> m_denseStrides; ///< Within each input, the inner ones come first.
    std::vector<std::pair<int, int>> m_ties; ///< These pairs of symbols are assumed to be equal.
    mutable std::vector<int64_t> m_read;     ///< Reusing it spares a call an allocation.
};

/// Says how `inputs` differ from the `planned` ones, whose open sizes have these values. It is empty if they do not.
/// The values of scalars are compared only where they are open.
std::string differenceBetween(std::span<const InputDescription> planned, std::span<const InputDescription> inputs,
                              const SizeValues& values);

} // namespace fuselens
