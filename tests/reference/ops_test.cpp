// Each op's CUDA text and each conversion, against the reference, on every pair of edge values.
#include "engine/ir/device_helpers.h"
#include "engine/ir/print.h"
#include "engine/ir/rounding.h"
#include "engine/reference/judge.h"
#include "tests/emulator/device_test.h"

#include <fmt/core.h>

namespace fuselens {
namespace {

std::vector<Scalar> edgeValues(DType type) {
    std::vector<Scalar> values = {std::nan("")};
    for (const double sign : {1.0, -1.0}) {
        for (const double size : {0.0, 1.0, 2.0, 3.0, 31.0, 32.0, 41.0, 63.0, 64.0, 0x1p31, 0x1p63, HUGE_VAL})
            values.emplace_back(sign * size);
        for (const double size : {1e-45, 1e-39, 2e-38, 6e-8,  1e-3,  0.3,   0.5,     0.999,   1.5,  2.5,
                                  9.7,   87.5,  88.5,  100.0, 460.0, 470.0, 65519.0, 65520.0, 1e20, 3e38})
            if (isFloating(type))
                values.emplace_back(sign * size);
    }
    return values;
}

/// One kernel that computes each of a Graph's elementwise nodes from its inputs.
class OpKernel {
public:
    OpKernel(DType type, bool precise) : m_type(type) {
        const std::vector<Scalar> edges = edgeValues(type);
        const auto size = std::ssize(edges);
        m_count = size * size;
        m_operands.resize(2 * m_count * bytesOf(type));
        for (int64_t i = 0; i < m_count; ++i) {
            storeElement(type, m_operands.data(), i, edges[i / size]);
            storeElement(type, m_operands.data(), m_count + i, edges[i % size]);
        }
        const std::vector<NodeId> inputs = {m_graph.input(type, {m_count}), m_graph.input(type, {m_count})};
        const std::vector<std::string> names = {"a", "b"};
        for (const Op op : scriptOps())
            if (const int arity = infoOf(op).arity; op != Op::Where && !isNarrow(type) && accepts(op, type))
                add(m_graph.elementwise(op, {inputs.begin(), inputs.begin() + arity}),
                    cudaExpression(op, type, std::span(names).first(arity), precise));
        for (auto to = DType::Bool; to <= DType::Double; to = DType(int(to) + 1))
            if (to != type)
                add(m_graph.cast(inputs[0], to), fmt::format("convert<{}>(a)", cudaNameOf(to)));
    }

    KernelReport kernel() const {
        const std::string body = fmt::format("extern \"C\" __global__ void ops(const {0}* in, char* out) {{\n"
                                             "for (int i = threadIdx.x; i < {1}; i += 32) {{\n"
                                             "const {0} a = in[i], b = in[{1} + i];\n{2}}}\n}}\n",
                                             cudaNameOf(m_type), m_count, m_statements);
        return {.name = "ops", .source = helpersFor(body) + body, .block = {32, 1, 1}};
    }

    void check(Device& device, KernelHandle handle) const {
        std::vector<std::byte> results(offsetOf(m_graph.size()));
        const DeviceMemory in(device, std::ssize(m_operands)), out(device, std::ssize(results));
        device.upload(in.address(), m_operands.data(), in.bytes());
        device.launch(handle, std::array{in.address(), out.address()});
        device.download(results.data(), out.address(), out.bytes());

        std::vector<Claim> claims;
        for (NodeId id = 2; id < m_graph.size(); ++id)
            claims.push_back(
                {id, borrowedTensor(DevicePointer(&results[offsetOf(id)]), m_graph[id].type, {m_count}, {1})});
        const std::array<CallArgument, 2> arguments = {
            {{DevicePointer(m_operands.data())}, {DevicePointer(&m_operands[m_operands.size() / 2])}}};
        const std::vector<OutputCheck> checks = judge({hostMachine(), m_graph, arguments}, claims).checks;
        for (size_t i = 0; i < checks.size(); ++i)
            EXPECT_EQ(checks[i].detail, "") << nodeText(m_graph, claims[i].node) << " of " << nameOf(m_type);
    }

private:
    int64_t offsetOf(NodeId id) const { return id * m_count * 8; }

    void add(NodeId id, const std::string& expression) {
        m_statements += fmt::format("reinterpret_cast<{}*>(out + {})[i] = {};\n", cudaNameOf(m_graph[id].type),
                                    offsetOf(id), expression);
    }

    DType m_type;
    int64_t m_count = 0;
    std::vector<std::byte> m_operands;
    Graph m_graph;
    std::string m_statements;
};

class CudaOps : public DeviceTest {};

TEST_P(CudaOps, MatchTheReferenceOnEdgeValues) {
    std::vector<OpKernel> all = {{DType::Float, true}};
    for (auto type = DType::Bool; type <= DType::Double; type = DType(int(type) + 1))
        all.emplace_back(type, false);
    std::vector<KernelReport> kernels(all.size());
    std::vector<const KernelReport*> toLoad;
    toLoad.reserve(all.size());
    for (size_t i = 0; i < all.size(); ++i)
        toLoad.push_back(&(kernels[i] = all[i].kernel()));
    const std::vector<KernelHandle> handles = device().load(toLoad);
    for (size_t i = 0; i < all.size(); ++i)
        all[i].check(device(), handles[i]);
}

TEST_P(CudaOps, FastErfKeepsItsStatedBound) {
    std::vector<float> points(1 << 17);
    for (size_t i = 0; i < points.size(); ++i)
        points[i] = (static_cast<float>(i) - 65535.5F) / 13000;
    const std::string body = fmt::format("extern \"C\" __global__ void erfs(float* x) {{\n"
                                         "for (int i = threadIdx.x; i < {}; i += 32) x[i] = fastErf(x[i]);\n}}\n",
                                         points.size());
    const KernelReport kernel{.name = "erfs", .source = helpersFor(body) + body, .block = {32, 1, 1}};
    const DeviceMemory memory(device(), std::ssize(points) * 4);
    device().upload(memory.address(), points.data(), memory.bytes());
    device().launch(device().load(std::vector{&kernel}).front(), std::array{memory.address()});
    std::vector<float> results(points.size());
    device().download(results.data(), memory.address(), memory.bytes());

    for (size_t i = 0; i < points.size(); ++i)
        ASSERT_NEAR(results[i] / std::erf(double{points[i]}), 1, 9 * 0x1p-24) << points[i];
    EXPECT_EQ(results.front(), -1);
    EXPECT_EQ(results.back(), 1);
}

FUSELENS_ON_EVERY_DEVICE(CudaOps);

} // namespace
} // namespace fuselens
