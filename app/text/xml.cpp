#include "app/text/xml.h"

#include "app/text/escape.h"

#include <fmt/core.h>

#include <sstream>

namespace fuselens {

XmlAttribute::XmlAttribute(const char* name, double value) : name(name), value(fmt::format("{:.1f}", value)) {}

pugi::xml_node addElement(pugi::xml_node parent, const char* name, std::initializer_list<XmlAttribute> attributes,
                          std::string_view text) {
    pugi::xml_node element = parent.append_child(name);
    for (const XmlAttribute& attribute : attributes)
        if (!attribute.value.empty())
            element.append_attribute(attribute.name) = forTerminal(attribute.value).c_str();
    if (!text.empty())
        addText(element, text);
    return element;
}

void addText(pugi::xml_node parent, std::string_view text) {
    parent.append_child(pugi::node_pcdata).set_value(forTerminal(text).c_str());
}

std::string xmlTextOf(const pugi::xml_document& document) {
    std::ostringstream stream;
    document.save(stream, "", pugi::format_indent | pugi::format_no_declaration);
    return std::move(stream).str();
}

} // namespace fuselens
