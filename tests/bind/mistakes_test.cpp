#include "engine/bind/bind.h"
#include "engine/bind/inference.h"
#include "engine/bind/signatures.h"
#include "engine/platform/error.h"
#include "tests/script/script.h"

#include <gmock/gmock.h>

#include <random>

namespace fuselens {
namespace {

using enum DType;
using testing::HasSubstr;

/// "line: message", or nothing for a script with no mistake.
std::string complaint(const Script& script) {
    try {
        bind(script.source);
    } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::BadInput) << error.what();
        return std::to_string(error.line()) + ": " + error.what();
    }
    return "";
}

TEST(Mistakes, NameTheLineTheOpAndTheSizes) {
    Script inputs;
    const ValueRef x = inputs.tensor(Float, {2, 4});
    const ValueRef y = inputs.tensor(Float, {4, 2});
    const ValueRef half = inputs.tensor(Half, {2, 4});
    const ValueRef index = inputs.tensor(Int, {3, 4});
    const ValueRef z = inputs.tensor(ComplexFloat, {4});
    const ValueRef n = inputs.scalar(Int, int64_t{3});
    const struct {
        std::string op;
        std::vector<Given> arguments;
        std::string message;
    } table[] = {
        {"add", {x, y}, "Float[2, 4] and Float[4, 2] do not match on axis 0: 2 against 4"},
        {"add", {x}, "the argument `b` is missing"},
        {"add", {x, ValueRef{99}}, "`b` is value 99, which no earlier statement defines"},
        {"add", {x, {1, 2}}, "`b` takes tensors or scalars, not a list"},
        {"where", {x, x, x}, "the condition must be Bool, but is Float[2, 4]"},
        {"bitwise_and", {x, x}, "it does not take Float values"},
        {"nextafter", {half, half}, "it does not take Half values"},
        {"lt", {z, z}, "it does not take ComplexFloat values"},
        {"cast", {x, {}}, "`dtype` must not be Null"},
        {"sum", {x, {2}}, "`dims` holds 2, which is out of range for a tensor of rank 2"},
        {"sum", {x, {1, -1}}, "`dims` names axis 1 twice"},
        {"sum", {x, Shape{}}, "`dims` is empty"},
        {"sum", {n}, "`arg` must be a tensor, but is a scalar"},
        {"max", {x, {0}, false, Double}, "`dtype` must be Null"},
        {"var_mean", {half, {0}}, "it does not take Half values"},
        {"reshape", {x, {n, -1}}, "Float[2, 4] has 8 elements, which cannot take the shape [3, -1]"},
        {"reshape", {x, {-1, -1}}, "`new_shape` has -1 for both axis 0 and axis 1"},
        {"expand", {x, {3, 4}}, "Float[2, 4] cannot be expanded: axis 0 of the result would have size 3"},
        {"broadcast_in_dim", {x, {4, 2}, {1, 0}}, "`broadcast_dims` must ascend"},
        {"broadcast", {x, {true, false}}, "`is_broadcast_dim` keeps 1 axes, but Float[2, 4] has 2"},
        {"squeeze", {x, {1}}, "axis 1 of Float[2, 4] has size 4, not 1"},
        {"permute", {x, {0}}, "`dims` has 1 entries, but Float[2, 4] has 2 axes"},
        {"slice", {x, {0, 3}, {2, 1}}, "axis 1 is sliced from 3 to 1"},
        {"slice", {x, {0, 0}, {2, 4}, {1, 2}}, "`strides` holds 2, but every stride must be 1"},
        {"pad", {x, {-3, -2}}, "axis 1 of Float[2, 4] cannot be padded by -3 and -2"},
        {"pad", {index, {1, 1}, 0.5}, "`value` is Double, which does not fit Int"},
        {"cat", {{x, y}, 0}, "Float[2, 4] and Float[4, 2] are joined along axis 0, but differ on axis 1: 4 against 2"},
        {"cat", {{x, half}}, "Float[2, 4] and Half[2, 4] must have one dtype"},
        {"cat", {{x, x}, 0, true}, "with manual_padding each piece must be the result of a pad"},
        {"full", {{int64_t{1} << 40, int64_t{1} << 40}, 0, Float}, "the result Float[1099511627776, 1099511627776]"},
        {"uniform", {0.0, 1.0, {4}, Float, n}, "`rng_seed` and `rng_offset` go together"},
        {"index_select", {x, z, 0}, "`index` must hold integers, but is ComplexFloat[4]"},
        {"reshape", {x, {2.0, 4}}, "`new_shape` takes integers, not Double scalar"},
        {"iota", {4, 1, 0}, "`step` must not be 0"},
        {"gather", {x, index, 1}, "the index Int[3, 4] is larger than Float[2, 4] on axis 0"},
        {"select", {x, 4, 1}, "index 4 is out of range for axis 1 of Float[2, 4]"},
        {"topk", {x, n, 0}, "`k` is 3, which is out of range for axis 0 of Float[2, 4]"},
        {"matmul", {x, x}, "Float[2, 4] and Float[2, 4] cannot be multiplied: axis 1 of the first has size 4"},
        {"sdpfa_fwd", {x, y, x}, "`key` is Float[4, 2], but must be Float[4, 4]"},
        {"add_output", {x, {}, y}, "a result of shape [2, 4] cannot be written into input 1 of shape [4, 2]"},
        {"add_output", {n}, "`execute` can return only tensors"},
        {"grouped_mm", {}, "Fuselens does not support this op"},
        {"convolve", {}, "there is no such op"},
    };
    for (const auto& [op, arguments, message] : table) {
        Script script = inputs;
        script.op(op, arguments);
        EXPECT_THAT(complaint(script), testing::StartsWith("7: " + op + ": " + message));
    }
    EXPECT_THAT(complaint(inputs), HasSubstr("the fusion has no output"));
}

TEST(Mistakes, InputsMustBeAsDeclared) {
    Script good;
    good.output(good.op("mul", {good.tensor(Float, {2, 4}), good.scalar(Int, int64_t{3})}));
    const auto complaintAfter = [&](auto change) {
        Script script = good;
        change(script.source);
        return complaint(script);
    };
    EXPECT_EQ(complaint(good), "");
    EXPECT_EQ(complaintAfter([](Case& source) { source.inputs.pop_back(); }),
              "2: the fusion declares 2 inputs, but was given 1");
    EXPECT_EQ(complaintAfter([](Case& source) { source.inputs[0].type = Half; }),
              "1: define_tensor: input 0 is declared as Float[?, ?], but was given Half[2, 4]");
    EXPECT_EQ(complaintAfter([](Case& source) { source.inputs[1].scalar = 2.5; }),
              "2: define_scalar: input 1 is declared as Int scalar, but was given a Double scalar");
    EXPECT_THAT(
        complaintAfter([](Case& source) { source.definition.statements[0].arguments["shape"] = Given{2, 5}.argument; }),
        HasSubstr("axis 1 has size 4, not 5"));
}

TEST(Mistakes, AnAxisThatHappensToBeOneIsBroadcast) {
    Script script;
    const ValueRef column = script.tensor(Float, {3, 1});
    script.amend("shape", {-1, -1});
    script.output(script.op("add", {column, script.tensor(Float, {3, 4})}));
    EXPECT_EQ(returnedTensors(script.source).at(0).sizes, (Shape{3, 4}));
}

TEST(Mistakes, OnlyAnInputWithRoomCanBeOverwritten) {
    Script script;
    const ValueRef x = script.tensor(Float, {2, 3}, {0, 1});
    const ValueRef y = script.op("neg", {x});
    Script other = script;
    script.overwrite(x, y);
    EXPECT_THAT(complaint(script), HasSubstr("axis 0 of Float[2, 3] has stride 0"));
    other.overwrite(y, x);
    EXPECT_THAT(complaint(other), HasSubstr("only an input can be written in place"));
}

/// Calls with arbitrary arguments. Whatever the rules accept must lower, to the rank and type known while recording.
TEST(Mistakes, NeverReachTheGraph) {
    Script inputs;
    std::vector<Given> pool = {{}, 0, 1, -1, 2, 3, true, false, 0.5, Float, Half, Int, Bool, ComplexFloat, Shape{}};
    for (const Shape& list : std::vector<Shape>{{0}, {1}, {3}, {0, 0}, {0, 1}, {1, 0}, {2, 3}, {-1, 3}, {2, 2, 3}})
        pool.emplace_back(list);
    std::vector<Given> tensors;
    for (const DType type : {Float, Float, BFloat16, Int, Bool, ComplexDouble, UInt64})
        for (const Shape& sizes : std::vector<Shape>{{}, {3}, {2, 3}, {3, 3}, {1, 3}, {2, 0}, {2, 3, 3}})
            tensors.emplace_back(inputs.tensor(type, sizes));
    pool.emplace_back(inputs.scalar(Int, int64_t{1}));
    pool.emplace_back(inputs.scalar(Double, 0.5));
    pool.push_back({tensors[2], tensors[4]});
    inputs.output(ValueRef{0});
    const std::vector<InputDescription> described = describeInputs(inputs.source);
    Inference recording;
    Inference checking(described);
    for (const Statement& statement : inputs.source.definition.statements) {
        recording.add(statement);
        checking.add(statement);
    }

    // What is accepted is kept, and bound once at the end.
    std::mt19937 generator(1);
    std::vector<Statement>& statements = inputs.source.definition.statements;
    int accepted = 0;
    for (const OpSignature& signature : opSignatures()) {
        const size_t most = signature.parameters.size();
        for (size_t trial = 0; trial < 60 * most * most && !signature.name.starts_with("define"); ++trial) {
            std::vector<Given> arguments;
            for (const OpParameter& parameter : signature.parameters) {
                if (parameter.fallback && generator() % 2 == 0)
                    break;
                const std::vector<Given>& from = generator() % 8 < (arguments.empty() ? 7 : 3) ? tensors : pool;
                arguments.push_back(from[generator() % from.size()]);
            }
            inputs.op(std::string(signature.name), arguments);
            try {
                checking.add(statements.back());
                ++accepted;
            } catch (const Error& error) {
                ASSERT_EQ(error.kind(), ErrorKind::BadInput) << signature.name << ": " << error.what();
                statements.pop_back();
                continue;
            }
            try {
                recording.add(statements.back());
            } catch (const Error& error) {
                EXPECT_THAT(error.what(), HasSubstr("takes constants"));
                continue;
            }
            for (const int id : statements.back().results) {
                EXPECT_EQ(recording[id].rank(), checking[id].rank()) << signature.name;
                EXPECT_EQ(recording[id].type, checking[id].type) << signature.name;
            }
        }
    }
    EXPECT_GT(accepted, 3000);
    EXPECT_EQ(complaint(inputs), "");
}

} // namespace
} // namespace fuselens
