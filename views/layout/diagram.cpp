#include "views/layout/diagram.h"

#include "engine/platform/error.h"

#include <fmt/core.h>

#include <locale>
#include <sstream>

namespace fuselens {
namespace {

std::string rectText(const Rect& rect) {
    return fmt::format("{:.1f} {:.1f} {:.1f} {:.1f}", rect.x, rect.y, rect.width, rect.height);
}

class Numbers {
public:
    explicit Numbers(const std::string& text) : m_stream(text), m_length(text.size()) {
        m_stream.imbue(std::locale::classic());
    }

    template <class Number>
    Number next() {
        Number number{};
        m_stream >> number;
        ensure(!m_stream.fail(), "a diagram's text is whole");
        return number;
    }
    size_t count() {
        const auto count = next<size_t>();
        ensure(count <= m_length, "a diagram's text holds what it counts");
        return count;
    }
    Rect rect() { return {next<double>(), next<double>(), next<double>(), next<double>()}; }

private:
    std::istringstream m_stream;
    size_t m_length;
};

void checkReferences(const Diagram& diagram) {
    const auto isBox = [&](int index) { return index >= 0 && index < diagram.boxes.size(); };
    for (const Box& box : diagram.boxes)
        ensure(box.parent == -1 || (isBox(box.parent) && diagram.boxes[box.parent].parent == -1),
               "boxes nest one deep");
    for (const Link& link : diagram.links)
        ensure(isBox(link.from) && isBox(link.to) && diagram.boxes[link.from].parent == diagram.boxes[link.to].parent,
               "a link joins two boxes of one parent");
}

} // namespace

std::string diagramText(const Diagram& diagram) {
    std::string text = fmt::format("{} {}\n", diagram.boxes.size(), diagram.links.size());
    for (const Box& box : diagram.boxes)
        text += fmt::format("{} {}\n", box.parent, rectText(box.rect));
    for (const Link& link : diagram.links) {
        text += fmt::format("{} {} {} {}", link.from, link.to, rectText(link.label), link.path.size());
        for (const Point& point : link.path)
            text += fmt::format(" {:.1f} {:.1f}", point.x, point.y);
        text += '\n';
    }
    return text;
}

Diagram parseDiagram(const std::string& text) {
    Numbers numbers(text);
    Diagram diagram;
    diagram.boxes.resize(numbers.count());
    diagram.links.resize(numbers.count());
    for (Box& box : diagram.boxes) {
        box.parent = numbers.next<int>();
        box.rect = numbers.rect();
    }
    for (Link& link : diagram.links) {
        link.from = numbers.next<int>();
        link.to = numbers.next<int>();
        link.label = numbers.rect();
        link.path.resize(numbers.count());
        for (Point& point : link.path)
            point = {numbers.next<double>(), numbers.next<double>()};
    }
    checkReferences(diagram);
    return diagram;
}

Diagram parseLayoutOf(const Diagram& asked, const std::string& text) {
    Diagram answer = parseDiagram(text);
    ensure(answer.boxes.size() == asked.boxes.size() && answer.links.size() == asked.links.size(),
           "a layout keeps every box and link");
    return answer;
}

} // namespace fuselens
