#include "tests/emulator/emulator.h"

#include "engine/platform/error.h"
#include "tests/emulator/host/intrinsics.h"
#include "tests/emulator/host_library.h"
#include "tests/emulator/host_matmul.h"
#include "tests/emulator/host_process.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <unordered_map>

namespace fuselens {
namespace {

using emulator::Command;
using enum Command::Action;

/// Where a compiled source is in the host process.
struct Entry {
    uint64_t table = 0;
    uint64_t position = 0;
};

struct LoadedKernel {
    const Entry* entry = nullptr;
    emulator::Launch launch;
};

/// The first argument of an attribute such as `__launch_bounds__(`, where the kernel has it.
std::optional<int64_t> attributeOf(const KernelReport& kernel, std::string_view attribute) {
    const size_t at = kernel.source.rfind(attribute);
    if (at == std::string::npos)
        return std::nullopt;
    return std::strtoll(kernel.source.c_str() + at + attribute.size(), nullptr, 10);
}

/// Refuses what the driver would.
emulator::Launch launchOf(const KernelReport& kernel) {
    const auto require = [&](bool holds, const char* problem) {
        if (!holds)
            throw Error(ErrorKind::Internal, kernel.name + " cannot be launched: " + problem);
    };
    const auto [x, y, z] = kernel.grid;
    const int64_t threads = kernel.block[0] * kernel.block[1] * kernel.block[2];
    require(x > 0 && y > 0 && z > 0 && threads > 0, "it is empty");
    require(x <= INT32_MAX && y <= UINT16_MAX && z <= UINT16_MAX, "its grid is too large");
    require(threads <= 1024 && kernel.block[2] <= 64, "its block is too large");
    require(threads <= attributeOf(kernel, "__launch_bounds__(").value_or(threads), "it exceeds its launch bounds");
    require(kernel.cluster == attributeOf(kernel, "__cluster_dims__(").value_or(1), "it declares another cluster size");
    require(x % kernel.cluster == 0, "its grid is no multiple of its cluster");

    emulator::Launch launch{.cluster = unsigned(kernel.cluster), .sharedBytes = unsigned(kernel.sharedBytes)};
    kernel.name.copy(launch.name.data(), launch.name.size() - 1);
    std::copy(kernel.grid.begin(), kernel.grid.end(), launch.grid.begin());
    std::copy(kernel.block.begin(), kernel.block.end(), launch.block.begin());
    return launch;
}

/// Appends the 16 words of a tensor map, and refuses what the driver would.
void appendTensorMap(std::vector<uint64_t>& words, const TensorMap& map, DevicePointer address) {
    const TensorRef& tensor = map.tensor;
    const int rank = static_cast<int>(tensor.sizes.size());
    const int bytes = bytesOf(tensor.type);
    ensure(rank >= 2 && rank <= 5 && std::ssize(map.box) == rank, "a tensor map to have 2 to 5 axes");
    ensure(address % 16 == 0 && tensor.strides.back() == 1, "a mapped tensor to be aligned, with contiguous rows");
    const int64_t rowBytes = map.box.back() * bytes;
    ensure(rowBytes == 32 || rowBytes == 64 || rowBytes == 128, "a box's rows to have the width of a swizzle");
    EmulatedTensorMap emulated{.address = address, .elementBytes = bytes, .rank = rank};
    for (int axis = 0; axis < rank; ++axis) {
        emulated.sizes[axis] = static_cast<int>(tensor.sizes[axis]);
        emulated.box[axis] = static_cast<int>(map.box[axis]);
        emulated.strideBytes[axis] = tensor.strides[axis] * bytes;
        ensure(map.box[axis] <= 256 && (axis == rank - 1 || emulated.strideBytes[axis] % 16 == 0),
               "a box to have no side over 256, and a mapped tensor's strides to be multiples of 16 bytes");
    }
    constexpr size_t mapWords = 16;
    words.resize(words.size() + mapWords);
    std::memcpy(&words[words.size() - mapWords], &emulated, sizeof emulated);
}

} // namespace

struct Emulator::State {
    Target target;
    uint64_t seed = 0;
    Contraction contraction = Contraction::None;
    emulator::HostProcess host;
    std::unordered_map<std::string, Entry> entries; ///< By source.
    std::deque<LoadedKernel> kernels;
    DevicePointer indexFault = 0;
};

Target smallTarget() {
    return {.multiprocessors = 4,
            .sharedPerSm = 17 << 10,
            .sharedPerBlock = 16 << 10,
            .cacheBytes = 64 << 10,
            .bytesPerUs = 9e4};
}

bool canContract() {
#ifdef __x86_64__
    return __builtin_cpu_supports("fma");
#else
    return true;
#endif
}

Emulator::Emulator(const Target& target, uint64_t seed, Contraction contraction)
    : m_state(new State{target, seed, contraction}) {}

Emulator::~Emulator() = default;

const Target& Emulator::target() const {
    return m_state->target;
}

DevicePointer Emulator::allocate(int64_t bytes) {
    m_state->host.send({Allocate, 0, uint64_t(bytes)});
    return m_state->host.receiveAnswer();
}

void Emulator::release(DevicePointer memory) noexcept {
    m_state->host.sendQuietly({Release, memory});
}

void Emulator::upload(DevicePointer to, const void* from, int64_t bytes) {
    m_state->host.send({Upload, to, uint64_t(bytes)});
    m_state->host.send(from, bytes);
}

void Emulator::download(void* to, DevicePointer from, int64_t bytes) {
    if (bytes == 0)
        return synchronize();
    m_state->host.send({Download, from, uint64_t(bytes)});
    m_state->host.receive(to, bytes);
}

void Emulator::copy(DevicePointer to, DevicePointer from, int64_t bytes) {
    m_state->host.send({Copy, to, uint64_t(bytes), from});
}

void Emulator::fill(DevicePointer memory, uint8_t byte, int64_t bytes) {
    m_state->host.send({Fill, memory, uint64_t(bytes), byte});
}

std::vector<KernelHandle> Emulator::load(std::span<const KernelReport* const> kernels) {
    auto& [target, seed, contraction, host, entries, loaded, indexFault] = *m_state;
    std::vector<const KernelReport*> fresh;
    std::unordered_map<std::string_view, uint64_t> positions;
    for (const KernelReport* kernel : kernels) {
        if (!entries.contains(kernel->source) && positions.emplace(kernel->source, fresh.size()).second)
            fresh.push_back(kernel);
    }
    if (!fresh.empty()) {
        const std::string path = host.folder().file("kernels" + std::to_string(entries.size()) + ".so");
        emulator::buildHostLibrary(fresh, contraction, path);
        host.send({Load, 0, path.size()});
        host.send(path.data(), path.size());
        const uint64_t table = host.receiveAnswer();
        for (const auto& [source, position] : positions)
            entries.emplace(source, Entry{table, position});
    }

    std::vector<KernelHandle> handles;
    handles.reserve(kernels.size());
    for (const KernelReport* kernel : kernels)
        handles.push_back(&loaded.emplace_back(LoadedKernel{&entries.at(kernel->source), launchOf(*kernel)}));
    return handles;
}

void Emulator::launch(KernelHandle kernel, std::span<const uint64_t> parameters, int64_t blocks,
                      const MappedTensors& mapped) {
    auto [entry, configuration] = *static_cast<const LoadedKernel*>(kernel);
    if (configuration.sharedBytes > target().sharedPerBlock || configuration.cluster > target().largestCluster)
        throw Error(ErrorKind::Internal, std::string(configuration.name.data()) +
                                             " cannot be launched: the target has too little shared memory for it, "
                                             "or no cluster of its size");
    configuration.grid[0] = blocks > 0 ? blocks : configuration.grid[0];
    configuration.seed = m_state->seed++;
    std::vector<uint64_t> words;
    for (const TensorMap& map : mapped.maps)
        appendTensorMap(words, map, mapped.addressOf(map));
    m_state->host.send(
        {Launch, entry->table, std::span(words).size_bytes() + parameters.size_bytes(), entry->position});
    m_state->host.send(&configuration, sizeof configuration);
    m_state->host.send(words.data(), std::span(words).size_bytes());
    m_state->host.send(parameters.data(), parameters.size_bytes());
}

void Emulator::multiply(const MatmulCall& call, std::span<const DevicePointer> buffers, DevicePointer /*workspace*/) {
    emulator::multiplyOnHost(*this, call, buffers);
}

void Emulator::synchronize() {
    m_state->host.send({Synchronize});
    m_state->host.receiveAnswer();
}

DevicePointer Emulator::indexFaultRecord() {
    if (!m_state->indexFault) {
        m_state->indexFault = allocate(sizeof(IndexFault));
        fill(m_state->indexFault, 0, sizeof(IndexFault));
    }
    return m_state->indexFault;
}

std::optional<IndexFault> Emulator::takeIndexFault() {
    IndexFault fault;
    download(&fault, indexFaultRecord(), sizeof fault);
    fill(indexFaultRecord(), 0, sizeof fault);
    return fault.index != 0 ? std::optional(fault) : std::nullopt;
}

} // namespace fuselens
