#include "tests/script/example_calls.h"

#include "engine/bind/inference.h"
#include "engine/bind/signatures.h"
#include "engine/platform/error.h"

#include <cmath>

namespace fuselens {

ExampleCalls::ExampleCalls(DType type) {
    const std::vector<double> edges = {0,    -0.0, 0.25, -0.5, 1,  -1,  1.5,      2,
                                       -2.5, 3,    -7,   31,   70, NAN, INFINITY, -INFINITY};
    const ValueRef a = m_script.filled(type, {16, 1}, edges);
    const ValueRef b = m_script.filled(type, {16}, edges);
    m_elementwise = {a, b, b, 2};

    const ValueRef x = m_script.filled(type, {6, 8}, {1, -2, 0.5, 0, 3, -1.25, 2});
    const ValueRef row = m_script.filled(type, {8}, {1, 2, 0.5});
    const ValueRef column = m_script.filled(type, {6, 1}, {2, -1});
    const ValueRef square = m_script.filled(type, {8, 8}, {0.5, -1, 0, 1, -0.25});
    const ValueRef totals = m_script.filled(DType::Float, {6}, {4, 5});
    const ValueRef picks = m_script.filled(DType::Int, {6}, {5, 0, 2, 2});
    const ValueRef grid = m_script.filled(DType::Int32, {6, 3}, {7, 0, 2, 2, 5});
    const ValueRef mask = m_script.filled(DType::Bool, {16}, {1, 0, 1});
    m_arguments = {
        {"cast", {a, DType::BFloat16}},
        {"where", {mask, a, b}},
        {"clamp", {a, -1, 2}},
        {"var", {x, 1}},
        {"var_mean", {x, 0}},
        {"welford", {x, 1}},
        {"batch_norm", {x, row, row, {}, {}, 0.1, 1e-5, true}},
        {"broadcast_in_dim", {row, {2, 8, 3}, {1}}},
        {"broadcast", {row, {false, true}}},
        {"expand", {column, {6, 4}}},
        {"reshape", {x, {4, -1}}},
        {"squeeze", {column, {1}}},
        {"permute", {x, {1, 0}}},
        {"stride_order", {x, {0, 1}}},
        {"slice", {x, {1, 2}, {5, 7}}},
        {"pad", {x, {1, -2, 2, 0}, true}},
        {"cat", {{x, column}, 1}},
        {"triu", {x, 1}},
        {"size", {x, 0}},
        {"full", {{3, 5}, 2, type}},
        {"iota", {9, -3, 2, type}},
        {"uniform", {-1.0, 2.0, {50}, type}},
        {"normal", {1.0, 2.0, {50}, type, 7, 12}},
        {"rand_like", {x}},
        {"randn_like", {x}},
        {"index_select", {x, picks, 1}},
        {"select", {x, -1, 0}},
        {"gather", {x, grid, 1}},
        {"take_along_axis", {x, grid, 1}},
        {"embedding_fwd", {grid, square}},
        {"scatter", {x, grid, x, 1}},
        {"index_put_accumulate", {square, picks, x}},
        {"topk", {x, 3}},
        {"argsort", {x, 0}},
        {"matmul", {x, square}},
        {"linear", {x, square, row}},
        {"sdpfa_fwd", {x, square, square, {}, {}, 0.25, true}},
        {"sdpfa_bwd", {x, x, square, square, x, totals, 0.25, true, picks, picks}},
    };
    for (const char* op : {"sum", "prod", "max", "min", "fmax", "fmin", "cumsum", "cumprod", "cummax", "cummin"})
        m_arguments[op] = {x, 1};
}

bool ExampleCalls::isElementwise(std::string_view op) {
    return op == "cast" || op == "clamp" || (op != "matmul" && signatureNamed(op)->parameters[0].name == "a");
}

std::vector<std::string_view> ExampleCalls::ops() {
    std::vector<std::string_view> names;
    for (const OpSignature& signature : opSignatures())
        if (!signature.name.starts_with("define_") && signature.name != "add_output")
            names.push_back(signature.name);
    return names;
}

bool ExampleCalls::add(std::string_view op) {
    const OpSignature& signature = *signatureNamed(op);
    const auto given = m_arguments.find(op);
    ensure(given != m_arguments.end() || isElementwise(op), "an example of each op");
    Script extended = m_script;
    const ValueRef first =
        extended.op(std::string(op),
                    given != m_arguments.end()
                        ? given->second
                        : std::vector(m_elementwise.begin(), m_elementwise.begin() + std::ssize(signature.parameters)));
    try {
        const std::vector<InputDescription> inputs = describeInputs(extended.source);
        const Inference values = infer(extended.source.definition, inputs);
        for (int id = first.id; id < first.id + signature.results; ++id)
            extended.output(values[id].isTensor ? ValueRef{id} : extended.op("full", {{2}, ValueRef{id}, DType::Int}));
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::BadInput)
            throw;
        return false;
    }
    m_script = std::move(extended);
    return true;
}

} // namespace fuselens
