#include "engine/ir/print.h"
#include "engine/reference/comparison.h"
#include "engine/reference/evaluation.h"
#include "engine/reference/input_data.h"
#include "engine/runtime/kernel_compiler.h"
#include "tests/emulator/device_test.h"
#include "tests/support/check_plan.h"

namespace fuselens {
namespace {

/// A node of every Kind, most of them on values with ranges.
Graph everyKind() {
    Graph graph;
    const NodeId x = graph.cast(graph.input({.type = DType::Half, .sizes = {3, 300}, .strides = {1, 4}}), DType::Float);
    const NodeId scale = graph.cast(graph.input({.isTensor = false, .type = DType::Double}), DType::Float);
    const NodeId y = graph.elementwise(Op::Tanh, {graph.elementwise(Op::Mul, {x, scale})});
    const NodeId kept = graph.elementwise(Op::Lt, {graph.random({3, 300}), y});
    const NodeId z = graph.boundary(graph.elementwise(Op::Where, {kept, y, graph.constant(DType::Float, 0.5)}));
    for (int reduction = 0; reduction <= static_cast<int>(Reduction::SquaredDeviations); ++reduction)
        graph.reduce(static_cast<Reduction>(reduction), z, {1});
    graph.scan(Reduction::Sum, graph.cast(kept, DType::Int), 1);

    const NodeId product = graph.matmul(z, graph.permute(y, {1, 0}), graph.cast(graph.iota(3), DType::Float));
    const NodeId joined = graph.cat({graph.pad(product, scale, {0, 1}, {0, 2}), graph.slice(x, {0, 7}, {3, 5})}, 1);
    const NodeId order = graph.sort(joined, 1, true);
    graph.scatter(joined, graph.input(DType::Int, {3, 11}), graph.gather(joined, order, 1), 1, true);
    graph.scatter(joined, order, joined, 1, false);
    graph.cast(graph.reshape(graph.broadcast(joined, {3, 2, 11}, {0, 2}), {66}), DType::BFloat16);
    return graph;
}

std::vector<Tensor> allValues(Machine& machine, const Graph& graph, const InputData& inputs) {
    const Axes ids = identityAxes(graph.size());
    std::vector<Tensor> values;
    evaluateNodes({machine, graph, inputs.arguments(), {1, 2}}, Arithmetic::Bounded, {ids.begin(), ids.end()},
                  [&](NodeId, const Tensor& value) { values.push_back(denseCopy(machine, value, false)); });
    return values;
}

class ReferenceOnDevice : public DeviceTest {};

TEST_P(ReferenceOnDevice, AgreesWithTheHost) {
    const Graph graph = everyKind();
    const std::unique_ptr<Machine> machine = deviceMachine(device());
    const std::vector<Tensor> onHost = allValues(hostMachine(), graph, InputData(randomCase(graph)));
    const std::vector<Tensor> onDevice = allValues(*machine, graph, InputData(device(), randomCase(graph)));

    for (NodeId id = 0; id < graph.size(); ++id) {
        const Tensor& there = onDevice[id];
        const Tensor here = newTensor(hostMachine(), there.type, there.sizes, false);
        const int64_t bytes = there.planes.high - there.planes.value + there.count() * bytesOf(there.planes.endType);
        device().download(portable::pointerTo<void>(here.planes.value), there.planes.value, bytes);
        for (const auto plane : {&portable::Planes::value, &portable::Planes::low, &portable::Planes::high}) {
            const DType type = plane == &portable::Planes::value ? here.planes.valueType : here.planes.endType;
            const auto view = [&](const Tensor& x) {
                return borrowedTensor(x.planes.*plane, type, x.sizes, x.strides);
            };
            const Differences differences = compare(hostMachine(), view(onHost[id]), view(here));
            // A GPU's float64 functions differ from the host's in the last place, which may round a range's end apart.
            EXPECT_LT(relativeError(differences), type == DType::Double ? 1e-12 : 1e-6) << nodeText(graph, id);
            EXPECT_EQ(differences.unlike, 0) << nodeText(graph, id);
        }
    }
}

FUSELENS_ON_EVERY_DEVICE(ReferenceOnDevice);

// Every kernel holds all the rules, so NVRTC checks them all in the one that is quickest to finish.
TEST(ReferenceKernels, CompileWithNvrtc) {
    const KernelReport kernel = referenceKernels({}).front();
    EXPECT_GT(KernelCompiler("").compile(std::array{&kernel}, 75).at(0)->registers, 0);
}

} // namespace
} // namespace fuselens
