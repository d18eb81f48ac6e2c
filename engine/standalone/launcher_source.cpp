#include "engine/standalone/launcher_source.h"

#include "engine/ir/rounding.h"
#include "engine/report/wording.h"
#include "engine/runtime/matmul.h"
#include "engine/runtime/tensor_maps.h"

#include <fmt/format.h>

#include <cmath>

namespace fuselens {
namespace {

constexpr size_t lineWidth = 120;

/// Writes a braced list, wrapped into lines that start with `indent` spaces.
std::string wrapped(const std::vector<std::string>& items, size_t indent) {
    std::string text = "{";
    size_t column = indent + 1;
    for (size_t i = 0; i < items.size(); ++i) {
        const bool breaks = i > 0 && column + items[i].size() + 4 > lineWidth;
        text += i == 0 ? "" : breaks ? ",\n" + std::string(indent + 1, ' ') : ", ";
        text += items[i];
        column = (breaks ? indent + 1 : column + 2) + items[i].size();
    }
    return text + "}";
}

std::string realLiteral(double value) {
    if (std::isfinite(value))
        return fmt::format("{:#}", value);
    return std::isnan(value) ? "NAN" : value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
}

class LauncherWriter {
public:
    LauncherWriter(const Plan& plan, const Inventory& inventory) : m_plan(plan), m_inventory(inventory) {}

    std::string stepText(const Step& step) const {
        const SegmentReport& segment = m_plan.segments[step.segment];
        const std::string heading = fmt::format("    // Segment {}: {}.\n", step.segment, segment.scheduler);
        if (const auto* call = std::get_if<MatmulCall>(&step.work))
            return heading + productText(*call);
        const auto& launch = std::get<KernelLaunch>(step.work);
        const KernelReport& kernel = segment.kernels[launch.kernel];
        std::vector<std::string> parameters;
        parameters.reserve(launch.parameters.size());
        for (const Parameter& parameter : launch.parameters)
            parameters.push_back(parameterText(parameter));
        return heading + fmt::format("    m_kernels[{}].launch({{{}}}, {{{}}}, {}, stream,\n{}        {});\n",
                                     m_inventory.kernelOfSource.at(kernel.source), fmt::join(kernel.grid, ", "),
                                     fmt::join(kernel.block, ", "), kernel.sharedBytes, tensorMapsText(launch),
                                     wrapped(parameters, 8));
    }

private:
    std::string addressText(int buffer, int64_t offset = 0) const {
        const int64_t place = m_inventory.places[buffer];
        const auto plus = [](int64_t bytes) { return bytes == 0 ? "" : fmt::format(" + {}", bytes); };
        switch (m_plan.buffers[buffer].role) {
        case Buffer::Role::Input: return fmt::format("in[{}].address{}", place, plus(offset));
        case Buffer::Role::Output: return fmt::format("out[{}]{}", place, plus(offset));
        case Buffer::Role::Scratch: return "m_scratch.address()" + plus(place + offset);
        case Buffer::Role::Counters: break;
        }
        return "m_counters.address()" + plus(place + offset);
    }

    std::string addressText(const TensorRef& tensor) const {
        return addressText(tensor.buffer, tensor.offset * bytesOf(tensor.type));
    }

    std::string parameterText(const Parameter& parameter) const {
        using enum Parameter::Source;
        switch (parameter.source) {
        case Buffer: return addressText(parameter.index);
        case Integer: return fmt::format("gpu::Word(in[{}].integer)", parameter.index);
        case Real: return fmt::format("gpu::wordOf(in[{}].real)", parameter.index);
        case Imaginary: return fmt::format("gpu::wordOf(in[{}].imaginary)", parameter.index);
        case GeneratorSeed: return "gpu::Word(arguments.seed)";
        case GeneratorOffset: return "gpu::Word(arguments.offset)";
        case GeneratorOffsetAddress: return "0";
        case Parameter::Source::IndexFault: return "m_indexFault.address()";
        case Line: return std::to_string(parameter.index);
        default: return fmt::format("{}", sizeBits(parameter.source, parameter.size));
        }
    }

    std::string tensorMapsText(const KernelLaunch& launch) const {
        std::vector<std::string> tensors;
        for (const TensorMap& map : launch.tensorMaps) {
            const gpu::BoxedTensor boxed = boxedTensorOf(map);
            const auto listed = [&](const auto& axes) {
                return fmt::format("{{{}}}", fmt::join(std::span(axes).first(boxed.rank), ", "));
            };
            tensors.push_back(fmt::format("{{{}, {}, {}, {}, {}, {}}}", addressText(map.tensor), boxed.elementBytes,
                                          boxed.rank, listed(boxed.sizes), listed(boxed.strideBytes),
                                          listed(boxed.box)));
        }
        return tensors.empty() ? "" : fmt::format("        {},\n", wrapped(tensors, 8));
    }

    std::string matrixText(const TensorRef& tensor) const {
        const gpu::Matrix matrix = transposedMatrixOf(tensor);
        return fmt::format("{{{}, {}, {}, {}, {}, {}}}", addressText(tensor), matrix.rows, matrix.columns,
                           matrix.leading, matrix.batchStride, matrix.transposed);
    }

    std::string productText(const MatmulCall& call) const {
        static const std::map<DType, std::string_view> types = {
            {DType::Half, "16F"}, {DType::BFloat16, "16BF"}, {DType::Float, "32F"}, {DType::Double, "64F"}};
        return fmt::format("    gpu::multiply({{CUDA_R_{}, {},\n        {},\n        {},\n        {},\n        {},\n   "
                           "     {}, {}}},\n"
                           "        m_workspace.address(), stream);\n",
                           types.at(call.result.type), call.result.sizes[0], matrixText(call.right),
                           matrixText(call.left), call.bias ? addressText(*call.bias) : "0", matrixText(call.result),
                           call.allowsTf32, call.residual ? addressText(*call.residual) : "0");
    }

    const Plan& m_plan;
    const Inventory& m_inventory;
};

std::string scalarsText(const Case& source) {
    std::string text;
    for (size_t slot = 0; slot < source.inputs.size(); ++slot) {
        if (const std::optional<Scalar>& scalar = source.inputs[slot].scalar) {
            const auto number = std::get<std::complex<double>>(convert(*scalar, DType::ComplexDouble));
            const int64_t integer = integerOf(*scalar);
            // The smallest integer has no literal, because its magnitude is out of range.
            text += fmt::format("    arguments.inputs[{}] = {{0, {}, {}, {}}};\n", slot,
                                integer == INT64_MIN ? "LLONG_MIN" : std::to_string(integer),
                                realLiteral(number.real()), realLiteral(number.imag()));
        }
    }
    return text;
}

} // namespace

std::string launcherSource(const Case& source, const Plan& plan, const Inventory& inventory) {
    std::string loads;
    for (const Inventory::Kernel& kernel : inventory.kernels)
        loads += fmt::format("    m_kernels.emplace_back(folder + \"/{}.cubin\", \"{}\", {});\n", kernel.stem,
                             kernel.report->name, kernel.sharedBytes);
    std::vector<std::string> outputBytes;
    outputBytes.reserve(inventory.outputBytes.size());
    for (const int64_t bytes : inventory.outputBytes)
        outputBytes.push_back(std::to_string(bytes));
    const LauncherWriter writer(plan, inventory);
    std::string steps;
    for (const Step& step : plan.steps)
        steps += "\n" + writer.stepText(step);

    return fmt::format(
        R"(// The fusion's launches, in order. Each takes a grid, a block, bytes of shared memory, a stream and parameters.
#include "launcher.h"
{library}
#include <climits>
#include <cmath>
#include <stdexcept>

Launcher::Launcher(const std::string& folder)
    : m_scratch({scratch}, 0xff), m_counters({counters}, 0), m_workspace({workspace}, 0) {{
{loads}}}

Arguments Launcher::scriptArguments() {{
    Arguments arguments;
    arguments.inputs.resize({inputs});
{scalars}    return arguments;
}}

std::vector<long long> Launcher::outputBytes() {{
    return {outputBytes};
}}

void Launcher::run(const Arguments& arguments, CUstream stream) const {{
    const std::vector<Input>& in = arguments.inputs;
    const std::vector<gpu::Address>& out = arguments.outputs;
    if (in.size() != {inputs} || out.size() != {outputs})
        throw std::invalid_argument("the fusion takes {inputCount} and {outputCount}");
{steps}}}
)",
        fmt::arg("library", inventory.callsLibrary ? "#include \"matmul.h\"\n" : ""),
        fmt::arg("scratch", inventory.scratchBytes), fmt::arg("counters", inventory.counterBytes),
        fmt::arg("workspace", inventory.callsLibrary ? "gpu::workspaceBytes" : "0"), fmt::arg("loads", loads),
        fmt::arg("inputs", source.inputs.size()), fmt::arg("scalars", scalarsText(source)),
        fmt::arg("outputBytes", wrapped(outputBytes, 11)), fmt::arg("outputs", outputBytes.size()),
        fmt::arg("steps", steps), fmt::arg("inputCount", formatCount(std::ssize(source.inputs), "input")),
        fmt::arg("outputCount", formatCount(std::ssize(outputBytes), "output buffer")));
}

} // namespace fuselens
