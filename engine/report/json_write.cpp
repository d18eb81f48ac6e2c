#include "engine/report/encoding.h"
#include "engine/report/findings.h"
#include "engine/report/json.h"
#include "engine/report/json_fields.h"
#include "engine/report/statistics.h"
#include "engine/report/validate.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace fuselens {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// The archive that builds a JSON object from a struct.
class Writer {
public:
    static constexpr bool isReading = false;

    /// An ordered object copies its whole subtrees when it grows, so it starts with room for any struct's keys.
    explicit Writer(size_t keys = 20) { members().reserve(keys); }

    void field(std::string_view key, const auto& value) { members().emplace_back(std::string(key), write(value)); }
    void required(std::string_view key, const auto& value) { field(key, value); }
    void sparse(std::string_view key, const auto& value) {
        if (!value.empty())
            field(key, value);
    }
    template <class T>
    void sparse(std::string_view key, const std::optional<T>& value) {
        if (value)
            field(key, *value);
    }
    void ifKnown(std::string_view key, const auto& value, const auto& unknown) {
        if (value != unknown)
            field(key, value);
    }
    void binary(std::string_view key, const std::string& bytes) { sparse(key, toBase64(bytes)); }
    void medians(std::string_view key, const std::map<std::string, Timing>& timings) {
        std::map<std::string, double> times;
        for (const auto& [timingKey, timing] : timings)
            if (!timing.samplesUs.empty())
                times[timingKey] = median(timing.samplesUs);
        sparse(key, times);
    }
    void findings(std::string_view key, const FusionReport& fusion) {
        try {
            validate(fusion);
        } catch (const Error&) {
            return; // The rules would follow indices that point at nothing. Whoever reads the JSON is told of those.
        }
        field(key, rankAllFindings(fusion));
    }

    static OrderedJson write(std::integral auto value) { return value; }
    static OrderedJson write(std::string_view text) { return escapeStrayBytes(text); }
    static OrderedJson write(const std::string& text) { return escapeStrayBytes(text); }
    static OrderedJson write(DType type) { return nameOf(type); }
    static OrderedJson write(ErrorKind kind) { return static_cast<int>(kind); }
    static OrderedJson write(std::monostate) { return nullptr; }
    static OrderedJson write(ValueRef reference) { return tagged("value", reference.id); }
    static OrderedJson write(const std::complex<double>& z) {
        return tagged("complex", std::array{z.real(), z.imag()});
    }
    static OrderedJson write(double number) {
        if (std::isfinite(number))
            return number;
        return tagged("float", std::string_view(std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf"));
    }
    static OrderedJson write(const Scalar& scalar) {
        return std::visit([](const auto& value) { return write(value); }, scalar);
    }
    static OrderedJson write(const Argument& argument) {
        if (const auto* type = std::get_if<DType>(&argument.value))
            return tagged("dtype", *type);
        return std::visit([](const auto& value) { return write(value); }, argument.value);
    }
    static OrderedJson write(const Message& message) {
        Writer writer;
        writer.field("type", json::messageTypes[message.index()]);
        std::visit([&](const auto& body) { json::describe(writer, body); }, message);
        return std::move(writer.m_object);
    }
    template <class T>
    static OrderedJson write(const std::map<std::string, T>& entries) {
        Writer writer(entries.size());
        for (const auto& [key, value] : entries)
            writer.field(escapeStrayBytes(key), value);
        return std::move(writer.m_object);
    }
    /// Writes enumerations, sequences, and the structs of json_fields.h.
    template <class T>
        requires(!std::integral<T>)
    static OrderedJson write(const T& value) {
        if constexpr (std::is_enum_v<T>) {
            return json::namesOf(value)[static_cast<size_t>(value)];
        } else if constexpr (requires { value.begin(); }) {
            OrderedJson array = OrderedJson::array();
            for (const auto& element : value)
                array.push_back(write(element));
            return array;
        } else {
            Writer writer;
            json::describe(writer, value);
            return std::move(writer.m_object);
        }
    }

private:
    static OrderedJson tagged(std::string_view tag, const auto& value) {
        Writer writer(1);
        writer.field(tag, value);
        return std::move(writer.m_object);
    }
    OrderedJson::object_t& members() { return m_object.get_ref<OrderedJson::object_t&>(); }

    OrderedJson m_object = OrderedJson::object();
};

void escapeStrings(JsonValue& value) {
    if (value.is_string())
        value = escapeStrayBytes(value.get_ref<const std::string&>());
    else if (value.is_structured())
        for (JsonValue& member : value)
            escapeStrings(member);
}

} // namespace

std::string toJson(const Definition& definition) {
    return Writer::write(definition).dump();
}

std::string toJson(const Tuning& tuning) {
    return Writer::write(tuning).dump();
}

std::string toJson(const Case& source) {
    return Writer::write(source).dump();
}

std::string toJson(const FusionReport& fusion) {
    return Writer::write(fusion).dump();
}

std::string toJson(const Report& report, JsonStyle style) {
    return Writer::write(report).dump(style == JsonStyle::Indented ? 1 : -1);
}

std::string toJson(const Request& request) {
    return Writer::write(request).dump();
}

std::string toJson(const Message& message) {
    return Writer::write(message).dump();
}

std::string toJson(const std::vector<std::string>& sentences) {
    return Writer::write(sentences).dump();
}

std::string jsonTextOf(JsonValue document, JsonStyle style) {
    escapeStrings(document);
    return document.dump(style == JsonStyle::Indented ? 1 : -1) + "\n";
}

JsonValue jsonOfScalar(const Scalar& scalar) {
    return Writer::write(scalar);
}

} // namespace fuselens
