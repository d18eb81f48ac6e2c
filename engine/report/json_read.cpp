#include "engine/report/encoding.h"
#include "engine/report/json.h"
#include "engine/report/json_fields.h"
#include "engine/report/limits.h"
#include "engine/report/validate.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <limits>
#include <utility>

namespace fuselens {
namespace {

using Json = nlohmann::json;

/// The archive that fills a value from one place in a JSON document. It knows its parents, to name the place.
class Reader {
public:
    static constexpr bool isReading = true;

    Reader(const Json& root, std::string_view name) : m_json(root), m_key(name) {}

    void field(std::string_view key, auto& value) const {
        if (const Json* member = find(key))
            Reader(*this, *member, key).read(value);
    }
    void required(std::string_view key, auto& value) const {
        if (find(key) == nullptr)
            fail(fmt::format("lacks \"{}\"", key));
        field(key, value);
    }
    void sparse(std::string_view key, auto& value) const { field(key, value); }
    void ifKnown(std::string_view key, auto& value, const auto& unknown) const {
        value = unknown;
        field(key, value);
    }
    void binary(std::string_view key, std::string& bytes) const {
        field(key, bytes);
        std::optional<std::string> decoded = fromBase64(bytes);
        if (!decoded)
            fail(fmt::format("has \"{}\" that are not base64", key));
        bytes = std::move(*decoded);
    }
    /// The medians are not read, because they follow from the samples.
    void medians(std::string_view /*key*/, const std::map<std::string, Timing>& /*timings*/) const {}
    /// Nor are the findings, which follow from the rest of the fusion.
    void findings(std::string_view /*key*/, const FusionReport& /*fusion*/) const {}

    void read(bool& value) const {
        expect(m_json.is_boolean(), "true or false");
        value = m_json.get<bool>();
    }
    void read(int& value) const { readInteger(value); }
    void read(int64_t& value) const { readInteger(value); }
    void read(std::string& text) const {
        expect(m_json.is_string(), "a string");
        text = restoreStrayBytes(m_json.get_ref<const std::string&>());
    }
    void read(double& number) const {
        if (m_json.is_number()) {
            number = m_json.get<double>();
            return;
        }
        expect(m_json.contains("float"), "a number");
        using Limits = std::numeric_limits<double>;
        number = std::array{
            Limits::infinity(), -Limits::infinity(),
            Limits::quiet_NaN()}[member("float").choice(std::array<std::string_view, 3>{"inf", "-inf", "nan"})];
    }
    void read(DType& type) const {
        const auto name = as<std::string>();
        const std::optional<DType> named = dtypeNamed(name);
        if (!named)
            fail(fmt::format("names the unknown type \"{}\"", name));
        type = *named;
    }
    void read(ErrorKind& kind) const {
        const int code = as<int>();
        expect(code >= static_cast<int>(ErrorKind::BadInput) && code <= static_cast<int>(ErrorKind::Internal),
               "2, 3 or 4");
        kind = static_cast<ErrorKind>(code);
    }
    void read(Scalar& scalar) const {
        if (m_json.is_boolean()) {
            scalar = m_json.get<bool>();
        } else if (m_json.is_number_integer()) {
            scalar = m_json.get<int64_t>(); // A UInt64 keeps its bits.
        } else if (m_json.contains("complex")) {
            const auto parts = member("complex").as<std::array<double, 2>>();
            scalar = std::complex(parts[0], parts[1]);
        } else {
            scalar = as<double>();
        }
    }
    void read(Argument& argument) const {
        if (m_json.is_null())
            argument.value = std::monostate();
        else if (m_json.is_array())
            argument.value = as<std::vector<Argument>>();
        else if (m_json.contains("value"))
            argument.value = ValueRef{member("value").as<int>()};
        else if (m_json.contains("dtype"))
            argument.value = member("dtype").as<DType>();
        else
            argument.value = as<Scalar>();
    }
    void read(Message& message) const {
        std::string type;
        required("type", type);
        readAlternative(message, member("type").choice(json::messageTypes));
    }
    template <class T>
    void read(std::optional<T>& value) const {
        value = as<T>();
    }
    template <class T>
    void read(std::vector<T>& elements) const {
        expect(m_json.is_array(), "an array");
        // Elements are added one by one, so that a long array of nonsense is refused before it takes much memory.
        elements.clear();
        for (size_t i = 0; i < m_json.size(); ++i)
            Reader(*this, m_json[i], {}, i).read(elements.emplace_back());
    }
    void read(Shape& sizes) const { read(sizes.numbers()); }
    template <class T, size_t Count>
    void read(std::array<T, Count>& elements) const {
        if (!m_json.is_array() || m_json.size() != Count)
            fail(fmt::format("should be an array of {}", Count));
        for (size_t i = 0; i < Count; ++i)
            Reader(*this, m_json[i], {}, i).read(elements[i]);
    }
    template <class T>
    void read(std::map<std::string, T>& entries) const {
        expect(m_json.is_object(), "an object");
        for (const auto& [key, value] : m_json.get_ref<const Json::object_t&>())
            Reader(*this, value, key).read(entries[restoreStrayBytes(key)]);
    }
    /// Reads enumerations, and the structs of json_fields.h.
    template <class T>
    void read(T& value) const {
        if constexpr (std::is_enum_v<T>)
            value = static_cast<T>(choice(json::namesOf(value)));
        else
            json::describe(*this, value);
    }

    template <class T>
    T as() const {
        T value{};
        read(value);
        return value;
    }

private:
    Reader(const Reader& parent, const Json& json, std::string_view key, std::optional<size_t> position = {})
        : m_json(json), m_key(key), m_position(position), m_parent(&parent) {}

    /// A null counts as absent.
    const Json* find(std::string_view key) const {
        expect(m_json.is_object(), "an object");
        const auto found = m_json.find(key);
        return found == m_json.end() || found->is_null() ? nullptr : &*found;
    }
    Reader member(std::string_view key) const { return {*this, m_json.at(key), key}; }

    template <class T>
    void readInteger(T& value) const {
        expect(m_json.is_number_integer(), "a whole number");
        if (m_json.is_number_unsigned() ? !std::in_range<T>(m_json.get<uint64_t>())
                                        : !std::in_range<T>(m_json.get<int64_t>()))
            fail("is out of range");
        value = m_json.get<T>();
    }
    template <size_t Index = 0>
    void readAlternative(Message& message, size_t index) const {
        if (index == Index)
            read(message.emplace<Index>());
        else if constexpr (Index + 1 < std::variant_size_v<Message>)
            readAlternative<Index + 1>(message, index);
    }
    size_t choice(const auto& names) const {
        const auto name = as<std::string>();
        const auto found = std::find(names.begin(), names.end(), name);
        if (found == names.end())
            fail(fmt::format("has the unknown value \"{}\"", name));
        return found - names.begin();
    }

    std::string place() const {
        if (m_parent == nullptr)
            return std::string(m_key);
        return m_parent->place() + (m_position ? fmt::format("[{}]", *m_position) : fmt::format(".{}", m_key));
    }
    void expect(bool holds, std::string_view what) const {
        if (!holds)
            fail(fmt::format("should be {}", what));
    }
    [[noreturn]] void fail(std::string_view cause) const {
        throw Error(ErrorKind::BadInput, fmt::format("{} {}", place(), cause));
    }

    const Json& m_json;
    std::string_view m_key;
    std::optional<size_t> m_position;
    const Reader* m_parent = nullptr;
};

/// Applies the limits before parsing, because the library would build a document of any size.
void refuseOversized(std::string_view text) {
    size_t values = 0;
    int64_t depth = 0;
    bool inString = false;
    for (size_t i = 0; i < text.size(); ++i) {
        const char letter = text[i];
        if (inString || letter == '"') {
            inString = inString != (letter == '"');
            i += letter == '\\' ? 1 : 0;
            continue;
        }
        const bool opens = letter == '[' || letter == '{';
        depth += opens ? 1 : letter == ']' || letter == '}' ? -1 : 0;
        values += opens || letter == ',' ? 1 : 0;
        if (depth > maxJsonNesting)
            throw Error(ErrorKind::BadInput,
                        fmt::format("the JSON is nested too deeply: the limit is {} levels", maxJsonNesting));
        if (values > maxJsonValues)
            throw Error(ErrorKind::BadInput,
                        fmt::format("the JSON has more than {} values, which is the limit", maxJsonValues));
    }
}

Json parse(std::string_view text) {
    refuseOversized(text);
    try {
        return Json::parse(text);
    } catch (const Json::exception& error) {
        // Drops the library's tag, "[json.exception.…] ", and its echo of the input, which may be huge or binary.
        std::string_view cause = error.what();
        cause.remove_prefix(cause.find("] ") + 2);
        throw Error(ErrorKind::BadInput, fmt::format("not valid JSON: {}", cause.substr(0, cause.find("; last read"))));
    }
}

template <class T>
T readValidated(const Json& root, std::string_view name) {
    T value = Reader(root, name).as<T>();
    validate(value);
    return value;
}

/// Names a document that is not a Report, and says what to do.
std::string describeOtherJson(const Json& root) {
    if (root.contains("cells"))
        return "this is a Jupyter notebook, not a Report. Give its name the ending .ipynb";
    return "this JSON is not a Report, as it lacks \"schema\". `fuselens inspect SCRIPT --json` makes one";
}

} // namespace

Definition definitionFromJson(std::string_view text) {
    return Reader(parse(text), "definition").as<Definition>();
}

Tuning tuningFromJson(std::string_view text) {
    return Reader(parse(text), "tuning").as<Tuning>();
}

Case caseFromJson(std::string_view text) {
    return readValidated<Case>(parse(text), "case");
}

ModelReport modelFromJson(std::string_view text) {
    return Reader(parse(text), "model").as<ModelReport>();
}

FusionReport fusionFromJson(std::string_view text) {
    return readValidated<FusionReport>(parse(text), "fusion");
}

Report reportFromJson(std::string_view text) {
    const Json root = parse(text);
    if (!root.is_object() || !root.contains("schema"))
        throw Error(ErrorKind::BadInput, describeOtherJson(root));
    // A newer Report may differ anywhere, so its version is the only complaint worth making.
    int schema = 0;
    Reader(root, "report").required("schema", schema);
    if (schema > reportSchema)
        throw Error(ErrorKind::BadInput,
                    fmt::format("the report has schema {}, and this Fuselens reads up to {}: use a newer Fuselens",
                                schema, reportSchema));
    if (schema < 1)
        throw Error(ErrorKind::BadInput, fmt::format("the report has schema {}, which never existed", schema));
    return readValidated<Report>(root, "report");
}

Request requestFromJson(std::string_view text) {
    auto request = Reader(parse(text), "request").as<Request>();
    validate(request.source);
    return request;
}

Message messageFromJson(std::string_view text) {
    auto message = Reader(parse(text), "message").as<Message>();
    if (const auto* found = std::get_if<CaseFound>(&message))
        validate(found->source);
    if (const auto* partial = std::get_if<Partial>(&message))
        validate(partial->fusion);
    return message;
}

std::vector<std::string> sentencesFromJson(std::string_view text) {
    return Reader(parse(text), "sentences").as<std::vector<std::string>>();
}

} // namespace fuselens
