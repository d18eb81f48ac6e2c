#include "engine/codegen/source_writer.h"

namespace fuselens {
namespace {

std::string joinFilled(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts)
        if (!part.empty())
            text.append(text.empty() ? "" : separator).append(part);
    return text;
}

} // namespace

void SourceWriter::append(std::string_view text) {
    if (!text.empty())
        m_text.append(4 * static_cast<size_t>(m_depth), ' ').append(text);
    m_text += '\n';
    ++m_lines;
}

void SourceWriter::openWith(const std::string& head) {
    append(head.empty() ? "{" : head + " {");
    ++m_depth;
}

void SourceWriter::close(std::string_view suffix) {
    --m_depth;
    line("}}{}", suffix);
}

void SourceWriter::reopen(const std::string& head) {
    --m_depth;
    openWith("} " + head);
}

void SourceWriter::closeTo(int depth) {
    while (m_depth > depth)
        close();
}

void SourceWriter::openLoop(std::string_view name, int64_t count, int unroll) {
    append(unroll == 0 ? "#pragma unroll" : fmt::format("#pragma unroll {}", unroll));
    open("for (int {0} = 0; {0} < {1}; ++{0})", name, count);
}

void SourceWriter::openIf(std::string_view condition) {
    if (!condition.empty())
        open("if ({})", condition);
}

void SourceWriter::heading(std::string_view text) {
    if (!m_text.empty() && !m_text.ends_with("{\n"))
        append("");
    line("// {}", text);
}

void SourceWriter::credit(NodeId op) {
    if (op == noNode)
        return;
    if (!m_spans.empty() && m_spans.back().op == op && m_spans.back().last == m_lines - 1)
        m_spans.back().last = m_lines;
    else
        m_spans.push_back({op, m_lines, m_lines});
}

std::string allOf(const std::vector<std::string>& conditions) {
    return joinFilled(conditions, " && ");
}

std::string times(const std::string& name, int64_t factor) {
    return name.empty() || factor == 1 ? name : fmt::format("{} * {}", name, factor);
}

std::string sumOf(const std::vector<std::string>& terms) {
    const std::string sum = joinFilled(terms, " + ");
    return sum.empty() ? "0" : sum;
}

} // namespace fuselens
