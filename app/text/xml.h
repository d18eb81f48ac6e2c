// Builds SVG, HTML and JUnit documents with pugixml. The library escapes markup; these functions also spell out the
// control characters that XML cannot hold, so any text from a script may be passed to them.
#pragma once

#include <pugixml.hpp>

#include <string>
#include <string_view>

namespace fuselens {

struct XmlAttribute {
    XmlAttribute(const char* name, std::string_view value) : name(name), value(value) {}
    /// Writes a coordinate or a size, to a tenth of a pixel.
    XmlAttribute(const char* name, double value);

    const char* name;
    std::string value;
};

/// Appends an element to `parent`, and returns it. An attribute whose value is empty is left out.
pugi::xml_node addElement(pugi::xml_node parent, const char* name, std::initializer_list<XmlAttribute> attributes = {},
                          std::string_view text = {});
void addText(pugi::xml_node parent, std::string_view text);

/// Writes the document with no XML declaration, so that it may also be HTML.
std::string xmlTextOf(const pugi::xml_document& document);

} // namespace fuselens
