#include "engine/platform/error.h"
#include "engine/reference/machine.h"
#include "engine/runtime/device_memory.h"
#include "resources/resource.h"

#include <fmt/core.h>

#include <algorithm>

namespace fuselens {
namespace {

constexpr std::array jobNames = {"FillJob", "RandomJob",  "ElementwiseJob", "ReduceJob", "LikenessJob",
                                 "PackJob", "ProductJob", "MatmulTotalJob", "GatherJob", "ScatterJob",
                                 "SortJob", "CompareJob", "FingerprintJob"};
static_assert(jobNames.size() == std::variant_size_v<portable::Job>);

constexpr std::array files = {"formats", "op_results", "ranges",   "tensors", "op_ranges", "elementwise", "tallies",
                              "reduce",  "matmul",     "indexing", "sort",    "sources",   "differences", "comparison"};

constexpr std::string_view macros = R"(#define PORTABLE __device__ inline
#define PORTABLE_OUTLINED __device__ __noinline__
#define UNROLLED _Pragma("unroll")
)";

// Each block takes a run of the items, and its threads take turns through that, so that they read neighbours.
constexpr std::string_view entry =
    R"(extern "C" __global__ void reference{0}(const {0}* __restrict__ job, long long items) {{
    const long long share = (items + gridDim.x - 1) / gridDim.x, first = share * blockIdx.x + threadIdx.x;
    const long long limit = lesser(share * (blockIdx.x + 1), items);
    if (first < limit)
        run(*job, Items{{first, limit, blockDim.x}});
}}
)";

/// An enum's declaration, cut from the header that the host compiled.
std::string declarationOf(std::string_view name, std::string_view header) {
    const std::string_view text = resource(header);
    const size_t start = text.find(fmt::format("enum class {} {{", name));
    ensure(start != std::string_view::npos, "the header to declare the enum");
    return fmt::format("{}}};\n", text.substr(start, text.find("};", start) - start));
}

constexpr std::string_view opDeclaration = "enum class Op {\n"
#define FUSELENS_OP(op, ...) "    " #op ",\n"
#include "engine/ir/op_table.h"
                                           "};\n";

class DeviceMachine final : public Machine {
public:
    explicit DeviceMachine(Device& device) : m_device(device), m_job(device, sizeof(portable::Job)) {}

    Block allocate(int64_t bytes) override {
        return {new DevicePointer(m_device.allocate(bytes)), [&device = m_device](const DevicePointer* address) {
                    device.release(*address);
                    delete address;
                }};
    }

    void upload(DevicePointer to, const void* from, int64_t bytes) override { m_device.upload(to, from, bytes); }
    void download(void* to, DevicePointer from, int64_t bytes) override { m_device.download(to, from, bytes); }

    void run(const portable::Job& job, int64_t items, int64_t /*itemCost*/) override {
        if (items == 0)
            return;
        // Making inputs needs the first kernel alone, and should not wait for the others to compile.
        if (job.index() >= m_kernels.size())
            load(job.index() == 0 ? 1 : jobNames.size());
        std::visit([&](const auto& held) { m_device.upload(m_job.address(), &held, sizeof held); }, job);
        m_device.launch(m_kernels[job.index()], std::array<uint64_t, 2>{m_job.address(), static_cast<uint64_t>(items)});
    }

private:
    void load(size_t count) {
        const std::vector<KernelReport> kernels = referenceKernels(m_device.target());
        std::vector<const KernelReport*> wanted(count);
        for (size_t i = 0; i < count; ++i)
            wanted[i] = &kernels[i];
        m_kernels = m_device.load(wanted);
    }

    Device& m_device;
    DeviceMemory m_job;
    std::vector<KernelHandle> m_kernels;
};

} // namespace

std::vector<KernelReport> referenceKernels(const Target& target) {
    std::string rules(macros);
    rules += declarationOf("DType", "../engine/ir/dtype.h");
    rules += opDeclaration;
    for (const char* file : files)
        rules += resource(fmt::format("reference/{}.cuh", file));

    std::vector<KernelReport> kernels;
    kernels.reserve(jobNames.size());
    for (const char* job : jobNames)
        kernels.push_back({.name = fmt::format("reference{}", job),
                           .source = rules + fmt::format(entry, job),
                           .helperLines = static_cast<int>(std::ranges::count(rules, '\n')),
                           .grid = {target.multiprocessors * 8, 1, 1},
                           .block = {128, 1, 1}});
    return kernels;
}

std::unique_ptr<Machine> deviceMachine(Device& device) {
    return std::make_unique<DeviceMachine>(device);
}

} // namespace fuselens
