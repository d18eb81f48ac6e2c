#include "engine/ir/device_helpers.h"

#include "resources/resource.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace fuselens {
namespace {

struct HelperFile {
    std::string_view path;
    std::vector<std::string_view> names; ///< Other code may use these names of the file.
};

// A file may use those above it.
const std::vector<HelperFile>& helperFiles() {
    static const std::vector<HelperFile> files = {
        {"device/rounded.cuh", {"roundedAdd", "roundedSub", "roundedMul"}},
        {"device/block_size.cuh", {"assumeBlockSize"}},
        {"device/types.cuh", {"Half", "BFloat16", "convert", "narrowPair"}},
        {"device/float8.cuh", {"Float8E4M3", "Float8E5M2", "Float8E8M0"}},
        {"device/math.cuh", {"maximum", "minimum"}},
        {"device/fast_math.cuh",
         {"fastExp", "fastReciprocal", "fastDivide", "fastSigmoid", "fastErf", "flushedExp2", "flushedReciprocal"}},
        {"device/integer.cuh",
         {"wrappingAdd", "wrappingSub", "wrappingMul", "wrappingNeg", "truncatedQuotient", "truncatedRemainder"}},
        {"device/rare_math.cuh",
         {"withDivisorSign", "shiftLeft", "shiftRight", "shiftRightLogical", "integerPower", "greatestCommonDivisor"}},
        {"device/checked_index.cuh", {"IndexFault", "checkedIndex"}},
        {"device/divisor.cuh", {"Divisor"}},
        {"device/philox.cuh", {"Draws", "philoxUniform"}},
        {"device/pack.cuh", {"Pack", "loadPack", "storePack"}},
        {"device/narrow_pack.cuh", {"narrowPack"}},
        {"device/edges.cuh", {"lanesWithin", "loadEdge", "storeEdge", "elementAt"}},
        {"device/lane_runs.cuh", {"lanesBelow", "joinRuns", "loadRuns", "broadcastRuns"}},
        {"device/unaligned.cuh", {"loadUnaligned"}},
        {"device/async_copy.cuh", {"copyAsync", "copyEdgeAsync", "commitCopies", "waitForCopies"}},
        {"device/async_runs.cuh", {"copyRunsAsync"}},
        {"device/tensor_cores.cuh", {"loadMatrices", "multiplyFragments", "swizzled", "copyOrZeroAsync"}},
        {"device/mbarrier.cuh",
         {"sharedAddress", "Mbarrier", "RingPosition", "syncNamedBarrier", "arriveAtNamedBarrier"}},
        {"device/tensor_map.cuh", {"TensorMap", "loadBox"}},
        {"device/wgmma.cuh", {"describeTile", "multiplyTiles", "lowerRegisterLimit", "raiseRegisterLimit"}},
        {"device/attention.cuh", {"TileSpan", "OnlineSoftmax"}},
        {"device/fragment_values.cuh", {"spreadColumns", "LoadedFragment", "drawFragment"}},
        {"device/shared_tile.cuh", {"SharedTile"}},
        {"device/tile_ring.cuh", {"TileRing"}},
        {"device/draws.cuh", {"drawPack", "drawOne"}},
        {"device/reduce.cuh", {"Sum", "Product", "Maximum", "Minimum", "Factors", "foldLanes", "mergeStates"}},
        {"device/sum_exp.cuh", {"SumExp"}},
        {"device/moments.cuh", {"Moments"}},
        {"device/exchange.cuh", {"post", "collect"}},
        {"device/layers.cuh", {"combineRows", "postRows"}},
        {"device/cluster.cuh", {"announceStart", "syncCluster", "postToCluster"}},
        {"device/partials.cuh", {"arrivesLast", "mergePartials"}},
        {"device/mask_scan.cuh", {"recordTile"}},
        {"device/attention_split.cuh", {"partOfSpan", "mergeSplits"}},
        {"device/row_scan.cuh", {"scanRow"}},
        {"device/row_product.cuh", {"prefetchTensor", "dotRow"}},
        {"device/product_tiles.cuh", {"TilePlace", "FinishedTile"}},
        {"device/product_shallow.cuh", {"ShallowSquare"}},
        {"device/product_mma.cuh", {"multiplyWithWarps"}},
        {"device/product_wgmma.cuh", {"TilePipeline"}},
    };
    return files;
}

/// It has a bit for each of helperFiles().
using FileSet = uint64_t;

/// The files that define the names in `text`.
FileSet filesNamedIn(std::string_view text) {
    static const auto definers = [] {
        std::unordered_map<std::string_view, FileSet> files;
        for (size_t i = 0; i < helperFiles().size(); ++i)
            for (const std::string_view name : helperFiles()[i].names)
                files[name] |= FileSet{1} << i;
        return files;
    }();
    const auto isInName = [](unsigned char character) { return std::isalnum(character) || character == '_'; };
    FileSet files = 0;
    for (const auto* start = text.begin(); start != text.end();) {
        const auto* end = std::find_if_not(start, text.end(), isInName);
        if (const auto definer = definers.find({start, end}); definer != definers.end())
            files |= definer->second;
        start = std::find_if(end, text.end(), isInName);
    }
    return files;
}

} // namespace

std::string helpersFor(std::string_view kernelBody) {
    static const auto needs = [] {
        std::vector<FileSet> sets;
        for (const HelperFile& file : helperFiles())
            sets.push_back(filesNamedIn(resource(file.path)));
        return sets;
    }();
    FileSet wanted = filesNamedIn(kernelBody);
    std::string helpers;
    for (size_t i = needs.size(); i-- > 0;) {
        if (wanted >> i & 1) {
            wanted |= needs[i];
            helpers.insert(0, std::string(resource(helperFiles()[i].path)) + '\n');
        }
    }
    return helpers;
}

int lineCount(std::string_view source) {
    return static_cast<int>(std::ranges::count(source, '\n'));
}

} // namespace fuselens
