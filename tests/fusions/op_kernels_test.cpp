// Every op's generated kernel against the reference. Many ops share a fusion, so that few kernels need compiling.
#include "tests/emulator/device_test.h"
#include "tests/fusions/execution.h"
#include "tests/script/example_calls.h"

namespace fuselens {
namespace {

using enum DType;

class OpKernels : public DeviceTest {
protected:
    void check(bool elementwise, const std::vector<DType>& types) {
        std::vector<Case> sources;
        for (const DType type : types) {
            ExampleCalls calls(type);
            for (const std::string_view op : ExampleCalls::ops())
                if (ExampleCalls::isElementwise(op) == elementwise)
                    calls.add(op);
            sources.push_back(calls.source());
        }
        auto source = sources.begin();
        for (Execution& execution : prepare(device(), sources, {false}))
            expectRight(execution.check(), *source++);
    }

private:
    static void expectRight(const CheckReport& report, const Case& source) {
        std::vector<std::string> opOfOutput;
        std::string latest;
        for (const Statement& statement : source.definition.statements) {
            if (statement.op == "add_output")
                opOfOutput.push_back(latest);
            else
                latest = statement.op;
        }
        ASSERT_EQ(report.outputs.size(), opOfOutput.size());
        for (size_t i = 0; i < opOfOutput.size(); ++i)
            EXPECT_LE(report.outputs[i].verdict, Verdict::Rounding)
                << opOfOutput[i] << " of " << nameOf(source.inputs[0].type) << ": " << report.outputs[i].detail;
    }
};
FUSELENS_ON_EVERY_DEVICE(OpKernels);

TEST_P(OpKernels, ElementwiseOnEdgeValues) {
    check(true,
          {Bool, Int32, Int, UInt64, Float8E4M3, Float8E5M2, Float8E8M0, Half, BFloat16, Float, Double, ComplexFloat});
}

TEST_P(OpKernels, LayoutsReductionsAndIndexing) {
    check(false, {Bool, Int32, Int, Float8E4M3, Half, BFloat16, Float, Double, ComplexFloat});
}

} // namespace
} // namespace fuselens
