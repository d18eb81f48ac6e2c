#include "importers/binding/execution/callable_fusion.h"

#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {
namespace {

/// An entry that is dropped keeps its compiled kernels, so this trades the host's memory against planning again. It
/// also keeps the search short, though most signatures differ in their first words.
constexpr size_t cachedSignatures = 128;

} // namespace

std::unique_lock<std::mutex> CallableFusion::waitForTurn() {
    std::unique_lock turn(m_mutex, std::try_to_lock);
    if (!turn) {
        const WithoutGil released;
        turn.lock();
    }
    return turn;
}

PreparedCall& CallableFusion::prepare(PyObject* inputs) {
    m_inputs.read(m_engine.torch, inputs);
    const auto found = std::ranges::find_if(m_entries, [&](PreparedCall& entry) { return entry.switchTo(m_inputs); });
    if (found != m_entries.end()) {
        m_entries.splice(m_entries.begin(), m_entries, found);
    } else {
        m_entries.emplace_front(m_engine, m_definition, m_inputs);
        ++m_misses;
        if (m_entries.size() > cachedSignatures)
            m_entries.pop_back();
    }
    return m_entries.front();
}

const PreparedCall& CallableFusion::latest() const {
    if (m_entries.empty())
        throw Error(ErrorKind::BadInput, "the fusion has not been executed yet");
    return m_entries.front();
}

} // namespace fuselens
