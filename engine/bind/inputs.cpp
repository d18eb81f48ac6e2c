#include "engine/bind/inputs.h"

#include <numeric>

namespace fuselens {

std::vector<InputDescription> describeInputs(const Case& source) {
    std::map<int, int> viewsOfStorage;
    for (const InputRecipe& input : source.inputs)
        if (!input.scalar)
            ++viewsOfStorage[input.storage];

    std::vector<InputDescription> descriptions;
    descriptions.reserve(source.inputs.size());
    for (const InputRecipe& input : source.inputs) {
        InputDescription description{input.scalar, input.type, input.sizes, input.strides};
        if (!input.scalar) {
            description.alignment = std::gcd(input.offset % 16 * bytesOf(input.type), 16);
            description.storage = viewsOfStorage[input.storage] > 1 ? input.storage : -1;
        }
        descriptions.push_back(std::move(description));
    }
    return descriptions;
}

} // namespace fuselens
