#include "importers/binding/execution/callable_fusion.h"

#include "engine/bind/bind.h"
#include "engine/platform/error.h"

#include <algorithm>

namespace fuselens {
namespace {

/// An entry that is dropped keeps its compiled kernels, so this trades the host's memory against planning again. It
/// also keeps the search short, though most signatures differ in their first words.
constexpr size_t cachedSignatures = 128;
/// This many earlier calls are enough to tell which sizes change, and which of them change together.
constexpr size_t rememberedCalls = 16;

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
    // An entry that is set to these very sizes needs no work, and may have exact kernels.
    auto found = std::ranges::find_if(m_entries, [&](const PreparedCall& entry) { return entry.isSetTo(m_inputs); });
    if (found == m_entries.end())
        found = std::ranges::find_if(m_entries, [&](PreparedCall& entry) { return entry.switchTo(m_inputs); });
    if (found != m_entries.end())
        m_entries.splice(m_entries.begin(), m_entries, found);
    else
        addEntry();
    return m_entries.front();
}

void CallableFusion::addEntry() {
    // A plan with open sizes has come closer to serving the call than an exact one.
    const auto open = std::ranges::find_if(m_entries, &PreparedCall::isOpen);
    const std::string reason =
        m_entries.empty() ? "" : (open != m_entries.end() ? *open : m_entries.front()).refusalOf(m_inputs);
    m_entries.emplace_front(m_engine, m_definition, m_inputs, m_plannedCalls, reason);
    ++m_misses;
    if (m_entries.size() > cachedSignatures)
        m_entries.pop_back();
    expect({m_inputs.descriptions().begin(), m_inputs.descriptions().end()});
}

void CallableFusion::expect(CallDescription inputs) {
    if (m_plannedCalls.size() == rememberedCalls)
        m_plannedCalls.erase(m_plannedCalls.begin() + 1);
    m_plannedCalls.push_back(std::move(inputs));
}

Plan CallableFusion::planAhead(const CallDescription& inputs, const PlanOptions& options) const {
    const Graph graph = fuselens::bind(m_definition, inputs);
    OpenInputs open(inputs, graph, m_plannedCalls);
    return open.isAnyOpen() ? planOpenFusion(m_definition, std::move(open), options, nullptr).plan
                            : makePlan(graph, options);
}

const PreparedCall& CallableFusion::latest() const {
    if (m_entries.empty())
        throw Error(ErrorKind::BadInput, "the fusion has not been executed yet");
    return m_entries.front();
}

} // namespace fuselens
