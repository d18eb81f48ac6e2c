#include "engine/ir/device_helpers.h"

#include "resources/resource.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace fuselens {
namespace {

struct HelperFile {
    std::string_view path;
    std::vector<std::string_view> names; ///< What it defines for others.
};

// A file may use those above it.
const std::vector<HelperFile>& helperFiles() {
    static const std::vector<HelperFile> files = {
        {"device/types.cuh", {"Half", "BFloat16", "convert", "narrowPair"}},
        {"device/float8.cuh", {"Float8E4M3", "Float8E5M2", "Float8E8M0"}},
        {"device/math.cuh", {"maximum", "minimum"}},
        {"device/fast_math.cuh",
         {"fastExp", "fastReciprocal", "fastDivide", "fastSigmoid", "flushedExp2", "flushedReciprocal"}},
        {"device/integer.cuh",
         {"wrappingAdd", "wrappingSub", "wrappingMul", "wrappingNeg", "truncatedQuotient", "truncatedRemainder"}},
        {"device/rare_math.cuh",
         {"withDivisorSign", "shiftLeft", "shiftRight", "shiftRightLogical", "integerPower", "greatestCommonDivisor"}},
        {"device/philox.cuh", {"Draws", "philoxUniform"}},
        {"device/pack.cuh", {"Pack", "loadPack", "storePack"}},
        {"device/edges.cuh", {"lanesWithin", "loadEdge", "storeEdge", "elementAt"}},
        {"device/unaligned.cuh", {"loadUnaligned"}},
        {"device/async_copy.cuh", {"copyAsync", "copyEdgeAsync", "commitCopies", "waitForCopies"}},
        {"device/draws.cuh", {"drawPack", "drawOne"}},
        {"device/reduce.cuh", {"Sum", "Product", "Maximum", "Minimum", "foldLanes", "mergeStates"}},
        {"device/online.cuh", {"SumExp", "SquaredDeviations"}},
        {"device/exchange.cuh", {"post", "collect"}},
        {"device/cluster.cuh", {"announceStart", "syncCluster", "postToCluster"}},
        {"device/partials.cuh", {"arrivesLast", "mergePartials"}},
        {"device/row_product.cuh", {"prefetchTensor", "dotRow"}},
    };
    return files;
}

bool mentions(std::string_view text, std::string_view name) {
    const auto continuesName = [&](size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) || text[at] == '_');
    };
    for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1))
        if (!continuesName(at - 1) && !continuesName(at + name.size()))
            return true;
    return false;
}

} // namespace

std::string helpersFor(std::string_view kernelBody) {
    std::string helpers;
    for (auto file = helperFiles().rbegin(); file != helperFiles().rend(); ++file) {
        const auto isUsed = [&](std::string_view name) {
            return mentions(kernelBody, name) || mentions(helpers, name);
        };
        if (std::ranges::any_of(file->names, isUsed))
            helpers.insert(0, std::string(resource(file->path)) + '\n');
    }
    return helpers;
}

} // namespace fuselens
