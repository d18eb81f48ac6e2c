#include "tests/fuzz/mutator.h"

#include <nlohmann/json.hpp>

#include <random>

namespace fuselens {
namespace {

using Json = nlohmann::json;

const Json edgeNumbers =
    Json::parse(R"([0, 1, -1, 2, -2, 3, 7, 33, 64, 1000, 65536, 2147483647, -2147483648, 2147483648,
    1099511627776, 4611686018427387904, 9223372036854775807, -9223372036854775808, 18446744073709551615])");
const Json oddValues = Json::parse(R"([null, true, false, 0.5, -0.0, 1e308, -1e308, 5e-324, "", "\n", "\u0000", "%s{}",
    "\u001b[2J", "Bool", "ComplexDouble", "literal", [], {}, [[]], [null], [0, 0], [-1], {"value": 0}, {"value": -1},
    {"value": 99}, {"dtype": "Int"}, {"float": "nan"}, {"float": "inf"}, {"complex": [0, 1]}, {"complex": 1}])");

class Mutator {
public:
    explicit Mutator(uint64_t seed) : m_random(seed) {}

    std::string change(const std::string& text, const Json::json_pointer& focus) {
        if (below(8) == 0)
            return changeBytes(text);
        Json root = Json::parse(text);
        for (size_t count = 1 + below(3); count > 0; --count)
            changeValue(below(2) == 0 && root.contains(focus) ? root[focus] : root);
        return root.dump();
    }

private:
    size_t below(size_t bound) { return m_random() % bound; }

    std::string changeBytes(std::string text) {
        const size_t at = below(text.size());
        switch (below(4)) {
        case 0: return text.substr(0, at);
        case 1: return text.erase(at, 1 + below(20));
        case 2: return text.insert(at, text.substr(below(text.size()), below(200)));
        default: return text.replace(at, 1, 1, static_cast<char>(below(256)));
        }
    }

    static void collect(Json& value, std::vector<Json*>& all) {
        all.push_back(&value);
        if (value.is_structured())
            for (Json& part : value)
                collect(part, all);
    }

    void changeValue(Json& root) {
        std::vector<Json*> all;
        collect(root, all);
        Json& value = *all[below(all.size())];
        const bool keepsKind = below(4) != 0;
        if (keepsKind && value.is_number()) {
            value = edgeNumbers[below(edgeNumbers.size())];
        } else if (keepsKind && value.is_structured() && !value.empty()) {
            const auto part = std::next(value.begin(), below(value.size()));
            if (value.is_array() && below(2) == 0)
                value.push_back(Json(*part));
            else
                value.erase(part);
        } else if (keepsKind) {
            std::erase_if(all, [&](const Json* other) { return other->type() != value.type(); });
            value = Json(*all[below(all.size())]);
        } else {
            value = oddValues[below(oddValues.size())];
        }
    }

    std::mt19937_64 m_random;
};

} // namespace

std::string mutated(const std::string& json, uint64_t seed, const std::string& focus) {
    return Mutator(seed).change(json, Json::json_pointer(focus));
}

} // namespace fuselens
