#include "engine/standalone/recording.h"

#include "engine/platform/error.h"
#include "engine/reference/comparison.h"
#include "engine/reference/input_data.h"
#include "engine/reference/judge.h"
#include "engine/report/wording.h"
#include "engine/standalone/padding.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

constexpr std::string_view preface =
    R"(# A recording of Fuselens's reference, which reference.cpp replays. @B+N is byte N of block B.
#   allocate B BYTES, release B, write ADDRESS HEX     memory
#   input SLOT ADDRESS, output ADDRESS                 the fusion's arguments
#   launch KERNEL ITEMS WORDS POSITION=WORD...         a job of reference.cu, with the words of it that are not 0
#   claim ELEMENTS IS_REAL UNIT LABEL                  something to judge; claims count from 0
#   differences CLAIM ADDRESS COUNT                    where a job has left its comparison
# The first section makes the inputs, and the second evaluates in float64. The others are trials, for wide bounds.
)";

/// A recorded address has its block's number, from 1, in the high bits, and an offset in this many low bits.
constexpr int offsetBits = 40;

using Addresses = std::vector<const unsigned long long*>;

/// Lists the members of a job that hold addresses.
struct AddressesOf {
    static Addresses of(std::initializer_list<const portable::Planes*> tensors, Addresses others = {}) {
        for (const portable::Planes* planes : tensors)
            others.insert(others.end(), {&planes->value, &planes->low, &planes->high});
        return others;
    }
    Addresses operator()(const portable::FillJob& job) const { return {&job.source, &job.result}; }
    Addresses operator()(const portable::RandomJob& job) const { return of({&job.seed, &job.offset}, {&job.result}); }
    Addresses operator()(const portable::ElementwiseJob& job) const {
        return of({&job.operands[0], &job.operands[1], &job.operands[2], &job.result});
    }
    Addresses operator()(const portable::ReduceJob& job) const {
        return of({&job.operand, &job.result}, {&job.tallies});
    }
    Addresses operator()(const portable::LikenessJob& job) const {
        return of({&job.operand}, {&job.tables, &job.counts});
    }
    Addresses operator()(const portable::PackJob& job) const {
        return of({&job.operand}, {&job.multiples, &job.packed});
    }
    Addresses operator()(const portable::ProductJob& job) const { return {&job.left, &job.right, &job.result}; }
    Addresses operator()(const portable::MatmulTotalJob& job) const {
        return of({&job.bias, &job.residual, &job.result}, {&job.values, &job.magnitudes, &job.radii, &job.squares});
    }
    Addresses operator()(const portable::GatherJob& job) const {
        return of({&job.source, &job.positions, &job.result});
    }
    Addresses operator()(const portable::ScatterJob& job) const {
        return of({&job.positions, &job.values, &job.result}, {&job.tallies});
    }
    Addresses operator()(const portable::SortJob& job) const { return of({&job.keys, &job.result}, {&job.runs}); }
    Addresses operator()(const portable::CompareJob& job) const {
        return of({&job.reference, &job.actual}, {&job.records});
    }
    Addresses operator()(const portable::FingerprintJob& job) const { return {&job.memory, &job.records}; }
};

std::string addressText(DevicePointer address) {
    return fmt::format("@{}+{}", address >> offsetBits, address & ((DevicePointer{1} << offsetBits) - 1));
}

/// A job's padding is left out, because it holds whatever was on the stack.
template <class Job>
std::string wordsOf(const Job& job) {
    std::array<uint64_t, sizeof job / sizeof(uint64_t)> words{};
    copyWithoutPadding(job, reinterpret_cast<std::byte*>(words.data()));
    std::vector<bool> isAddress(words.size());
    for (const unsigned long long* member : AddressesOf()(job))
        isAddress[member - reinterpret_cast<const unsigned long long*>(&job)] = true;
    std::string text = std::to_string(words.size());
    for (size_t i = 0; i < words.size(); ++i)
        if (words[i] != 0)
            text += fmt::format(" {}={}", i, isAddress[i] ? addressText(words[i]) : fmt::format("{:x}", words[i]));
    return text;
}

/// Records each request instead of running it, so every download gives zeros. It must outlive its Blocks.
class Recorder final : public Machine {
public:
    explicit Recorder(const Target& target) : m_kernels(referenceKernels(target)) {}

    template <class... Values>
    void note(fmt::format_string<Values...> line, Values&&... values) {
        m_steps += fmt::format(line, std::forward<Values>(values)...) + '\n';
    }

    void compareAs(size_t claim, const Tensor& reference, const Tensor& actual) {
        m_claim = claim;
        compare(*this, reference, actual);
        m_claim.reset();
    }

    ReferenceRecording result() const {
        const KernelReport& any = m_kernels.front();
        std::string source = any.source.substr(0, any.source.size() - bodyOf(any).size());
        for (const size_t kernel : m_launched)
            source.append("\n").append(bodyOf(m_kernels[kernel]));
        return {m_steps, source};
    }

    Block allocate(int64_t bytes) override {
        if (bytes >> offsetBits != 0)
            throw Error(ErrorKind::BadInput, "the fusion is too large for an export to check");
        note("allocate {} {}", ++m_blocks, bytes);
        return {new DevicePointer(m_blocks << offsetBits), [this](const DevicePointer* address) {
                    note("release {}", *address >> offsetBits);
                    delete address;
                }};
    }

    void upload(DevicePointer to, const void* from, int64_t bytes) override {
        std::string digits;
        for (int64_t i = 0; i < bytes; ++i)
            digits += fmt::format("{:02x}", static_cast<const unsigned char*>(from)[i]);
        if (bytes > 0)
            note("write {} {}", addressText(to), digits);
    }

    void download(void* to, DevicePointer from, int64_t bytes) override {
        std::fill_n(static_cast<char*>(to), bytes, 0);
        if (m_claim && bytes > 0)
            note("differences {} {} {}", *m_claim, addressText(from), bytes / sizeof(Differences));
    }

    void run(const portable::Job& job, int64_t items, int64_t /*itemCost*/) override {
        if (items == 0)
            return;
        m_launched.insert(job.index());
        note("launch {} {} {}", m_kernels[job.index()].name, items,
             std::visit([](const auto& held) { return wordsOf(held); }, job));
    }

private:
    std::vector<KernelReport> m_kernels;
    std::set<size_t> m_launched;
    std::string m_steps{preface};
    uint64_t m_blocks = 0;
    std::optional<size_t> m_claim; ///< It is set during that claim's comparison.
};

/// Claims that each input that no output overwrites still equals a fresh copy of it.
void claimUnchanged(Recorder& recorder, const Graph& graph, const InputData& used, const InputData& pristine) {
    std::set<int> overwritten;
    std::set<int> writtenStorages;
    for (const GraphOutput& output : graph.outputs) {
        overwritten.insert(output.overwrites);
        if (output.overwrites >= 0 && graph.inputs[output.overwrites].storage >= 0)
            writtenStorages.insert(graph.inputs[output.overwrites].storage);
    }
    size_t claim = graph.outputs.size();
    for (int slot = 0; slot < std::ssize(graph.inputs); ++slot) {
        const GraphInput& input = graph.inputs[slot];
        if (!input.isTensor || overwritten.contains(slot) || writtenStorages.contains(input.storage))
            continue;
        const auto tensorIn = [&](const InputData& data) {
            return borrowedTensor(data.arguments()[slot].address, input.type, input.sizes, input.strides);
        };
        recorder.note("claim {} 0 0 unchanged input {}", elementCount(input.sizes), slot);
        recorder.compareAs(claim++, tensorIn(pristine), tensorIn(used));
    }
}

} // namespace

ReferenceRecording recordReference(const Case& source, const Graph& graph, const Plan& plan, const Target& target) {
    Recorder recorder(target);
    const InputData inputs(recorder, source);
    std::vector<Block> outputs;
    std::vector<DevicePointer> buffers(plan.buffers.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
        const Buffer& buffer = plan.buffers[i];
        if (buffer.role == Buffer::Role::Input) {
            buffers[i] = inputs.arguments()[buffer.slot].address;
            recorder.note("input {} {}", buffer.slot, addressText(buffers[i]));
        } else if (buffer.role == Buffer::Role::Output) {
            buffers[i] = *outputs.emplace_back(recorder.allocate(buffer.bytes));
            recorder.note("output {}", addressText(buffers[i]));
        }
    }
    recorder.note("end");

    // The fusion may have written to its own inputs, so the reference makes them again.
    const InputData pristine(recorder, source);
    const Evaluation evaluation{recorder, graph, pristine.arguments(), {}};
    const CheckReport labelled = reportOf(graph, {std::vector<OutputCheck>(graph.outputs.size())}, "");
    const std::vector<double> units = coarsestUnits(graph);
    std::set<NodeId> wanted;
    std::map<NodeId, std::vector<size_t>> claimsOf;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
        const NodeId id = graph.outputs[i].node;
        wanted.insert(id);
        claimsOf[id].push_back(i);
        recorder.note("claim {} {:d} {} {}", elementCount(graph[id].shape), isFloating(graph[id].type), units[id],
                      labelled.outputs[i].label);
    }
    claimUnchanged(recorder, graph, inputs, pristine);

    std::map<NodeId, Tensor> references;
    evaluateNodes(evaluation, Arithmetic::Bounded, wanted, [&](NodeId id, const Tensor& reference) {
        references[id] = reference;
        for (const size_t claim : claimsOf[id]) {
            const TensorRef& actual = plan.outputs[claim];
            recorder.compareAs(claim, reference,
                               borrowedTensor(buffers[actual.buffer] + actual.offset * bytesOf(actual.type),
                                              actual.type, actual.sizes, actual.strides));
        }
    });
    recorder.note("end");
    for (int trial = 0; trial < portable::maxTrials; ++trial) {
        evaluateTrial(evaluation, trial, wanted, [&](NodeId id, const Tensor& value) {
            for (const size_t claim : claimsOf[id])
                recorder.compareAs(claim, references.at(id), value);
        });
        recorder.note("end");
    }
    return recorder.result();
}

} // namespace fuselens
