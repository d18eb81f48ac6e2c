#include "engine/lowering/program_text.h"

#include "engine/index/text.h"
#include "engine/ir/print.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace fuselens {
namespace {

class ProgramPrinter {
public:
    ProgramPrinter(const Context& context, const Program& program) : m_context(context), m_program(program) {}

    std::string text() {
        std::string body;
        for (ValueId id = 0; id < std::ssize(m_program.values); ++id)
            body += fmt::format("t{}: {} = {}\n", id, nameOf(m_program[id].type), expressionOf(m_program[id]));
        for (const TensorStore& store : m_program.stores)
            body += fmt::format("{} = t{}{}\n", elementText("out", store.node, store.offset), store.value,
                                guardText(store.guard));
        const IterationSpace& space = m_program.space;
        const std::string groups = space.groups > 1 ? fmt::format("groups {}, ", sizeText(space.sizes.groups)) : "";
        return fmt::format("{}rows {}, columns {}\n{}{}", groups, sizeText(space.sizes.rows),
                           sizeText(space.sizes.columns), m_tensors, body);
    }

private:
    std::string indexText(Index index) const { return fuselens::indexText(m_context.algebra, index); }

    std::string guardText(const Guard& guard) const {
        std::vector<std::string> conditions;
        for (const Index condition : guard)
            conditions.push_back(conditionText(m_context.algebra, condition));
        std::ranges::sort(conditions);
        return guard.empty() ? "" : fmt::format(" if {}", fmt::join(conditions, " && "));
    }

    /// Names, such as in0 or scalar1, are handed out in the order of first use. The flag says whether this one is new.
    std::pair<std::string, bool> nameFor(const std::string& stem, int key) {
        std::map<int, size_t>& numbers = m_numbers[stem];
        const auto [entry, isNew] = numbers.try_emplace(key, numbers.size());
        return {stem + std::to_string(entry->second), isNew};
    }

    std::string elementText(const std::string& stem, NodeId id, Index offset) {
        const auto [name, isNew] = nameFor(stem, id);
        const Node& node = m_context.graph[id];
        const Layout& layout = m_context.layouts[id];
        if (isNew)
            m_tensors += fmt::format("{}: {}{}, strides {}, aligned to {}\n", name, nameOf(node.type),
                                     shapeText(node.shape), shapeText(layout.strides), layout.alignment);
        return fmt::format("{}[{}]", name, indexText(offset));
    }

    std::string parameterText(const Value& value) {
        switch (value.parameter.source) {
        case Parameter::Source::GeneratorSeed: return "generator_seed";
        case Parameter::Source::GeneratorOffset:
            return fmt::format("generator_offset + {}", m_context.graph[value.node].slot);
        case Parameter::Source::OpenSize: return sizeText(value.parameter.size);
        default: return nameFor("scalar", value.node).first;
        }
    }

    std::string expressionOf(const Value& value) {
        const Node& node = m_context.graph[value.node];
        const std::vector<ValueId>& operands = value.operands;
        switch (value.kind) {
        case Value::Kind::Load: return elementText("in", value.node, value.index) + guardText(value.guard);
        case Value::Kind::Parameter: return parameterText(value);
        case Value::Kind::Constant: return constantText(node.constant);
        case Value::Kind::Count: return indexText(value.index);
        case Value::Kind::Random:
            return fmt::format("uniform(t{}, t{}, {})", operands[0], operands[1], indexText(value.index));
        case Value::Kind::Compute: return fmt::format("{}(t{})", infoOf(value.op).name, fmt::join(operands, ", t"));
        case Value::Kind::Select:
            return fmt::format("t{}{} else t{}", operands[0], guardText(value.guard), operands[1]);
        case Value::Kind::Position:
            return fmt::format("position(t{}, {}){}", operands[0],
                               sizeText(m_context.graph[node.operands[0]].shape.symbolic(node.axis)),
                               guardText(value.guard));
        case Value::Kind::RowReduce: return fmt::format("{}(t{}) over columns", opNameOf(node), operands[0]);
        case Value::Kind::ColumnReduce: return fmt::format("{}(t{}) over rows", opNameOf(node), operands[0]);
        case Value::Kind::RowScan: return fmt::format("running {}(t{})", nameOf(node.reduction), operands[0]);
        case Value::Kind::Product:
            return fmt::format("product(t{}) over {} terms", fmt::join(operands, ", t"),
                               m_context.graph[node.operands[0]].shape.back());
        }
        return "";
    }

    const Context& m_context;
    const Program& m_program;
    std::map<std::string, std::map<int, size_t>> m_numbers;
    std::string m_tensors;
};

} // namespace

std::string programText(const Context& context, const Program& program) {
    return ProgramPrinter(context, program).text();
}

} // namespace fuselens
