#include "engine/reference/comparison.h"

#include "engine/ir/print.h"
#include "engine/ir/rounding.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

// More chunks fill a GPU better, and make more records to download.
constexpr int64_t maxChunks = 32768;

template <class Record, class Job>
std::vector<Record> recordsOf(Machine& machine, Job job, int64_t count) {
    job.count = count;
    job.chunkElements = std::max<int64_t>(64, ceilDiv(count, maxChunks));
    std::vector<Record> records(ceilDiv(count, job.chunkElements));
    const Block memory = machine.allocate(records.size() * sizeof(Record));
    job.records = *memory;
    machine.run(job, records.size(), job.chunkElements);
    machine.download(records.data(), *memory, records.size() * sizeof(Record));
    return records;
}

std::string numberAt(Machine& machine, DevicePointer address, DType stored, DType shown) {
    alignas(8) std::byte bytes[8];
    machine.download(bytes, address, bytesOf(stored));
    if (!isFloating(stored))
        return std::to_string(portable::readWhole(stored, bytes, 0));
    const double number = realOf(loadElement(stored, bytes));
    return std::isnan(number)       ? "NaN"
           : shown == DType::Double ? fmt::format("{}", number)
                                    : fmt::format("{}", static_cast<float>(number));
}

} // namespace

Differences compare(Machine& machine, const Tensor& reference, const Tensor& actual) {
    const auto records =
        recordsOf<Differences>(machine,
                               portable::CompareJob{reference.type, reference.planes, actual.planes,
                                                    walkOver(reference.sizes, {reference.strides, actual.strides})},
                               reference.count());
    return std::accumulate(records.begin(), records.end(), Differences{}, portable::joined);
}

double relativeError(const Differences& differences) {
    return std::min(portable::distanceOf(differences), portable::largestOf(DType::Double));
}

std::string describeElement(Machine& machine, const Tensor& reference, const Tensor& actual, int64_t index) {
    Shape coordinates(reference.sizes.size());
    for (auto axis = std::ssize(coordinates) - 1; axis >= 0; --axis) {
        coordinates[axis] = index % reference.sizes[axis];
        index /= reference.sizes[axis];
    }
    const portable::Planes expected = slicedView(reference, coordinates, {}).planes;
    const portable::Planes found = slicedView(actual, coordinates, {}).planes;
    const auto text = [&](DevicePointer address, DType type) {
        return numberAt(machine, address, type, reference.type);
    };

    std::string description = fmt::format("element {} is {}, where the reference has {}", shapeText(coordinates),
                                          text(found.value, found.valueType), text(expected.value, expected.valueType));
    if (!reference.isExact()) {
        const std::string low = text(expected.low, expected.endType), high = text(expected.high, expected.endType);
        if (low != high && high != "NaN")
            description += fmt::format(" and allows {} to {}", low, high);
    }
    return description;
}

uint64_t fingerprint(Machine& machine, const Tensor& x) {
    const Shape sizes = distinctSizes(x);
    const auto records = recordsOf<uint64_t>(
        machine, portable::FingerprintJob{x.planes.value, bytesOf(x.planes.valueType), walkOver(sizes, {x.strides})},
        elementCount(sizes));
    return std::accumulate(records.begin(), records.end(), uint64_t{0});
}

} // namespace fuselens
