#include "engine/reference/input_data.h"

#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "engine/reference/machine.h"

namespace fuselens {
namespace {

using portable::FillJob;

int partsOf(DType type) {
    return isComplex(type) ? 2 : 1;
}

DType finalTypeOf(const StorageRecipe& recipe) {
    return recipe.casts.empty() ? recipe.type : recipe.casts.back();
}

portable::Number numberOf(const Scalar& scalar) {
    const auto value = std::get<std::complex<double>>(convert(scalar, DType::ComplexDouble));
    return {{value.real(), value.imag()}, integerOf(scalar)};
}

FillJob::Fill fillOf(StorageRecipe::Fill fill) {
    return fill == StorageRecipe::Fill::Uniform  ? FillJob::Fill::Uniform
           : fill == StorageRecipe::Fill::Normal ? FillJob::Fill::Normal
                                                 : FillJob::Fill::Range;
}

Block makeStorage(Machine& machine, const StorageRecipe& recipe, uint64_t seed) {
    const int64_t bytes = recipe.count * bytesOf(recipe.type);
    Block storage = machine.allocate(bytes);
    FillJob job = {.fill = fillOf(recipe.fill),
                   .type = partTypeOf(recipe.type),
                   .parts = partsOf(recipe.type),
                   .first = numberOf(recipe.first),
                   .second = numberOf(recipe.second),
                   .seed = seed,
                   .result = *storage};
    if (recipe.fill != StorageRecipe::Fill::Literal)
        machine.run(job, recipe.count);
    else if (std::ssize(recipe.bytes) == bytes)
        machine.upload(*storage, recipe.bytes.data(), bytes);
    else
        throw Error(ErrorKind::BadInput, "an input's literal values do not fill its storage");

    for (const DType type : recipe.casts) {
        Block converted = machine.allocate(recipe.count * bytesOf(type));
        job = {.fill = FillJob::Fill::Cast,
               .type = partTypeOf(type),
               .parts = partsOf(type),
               .sourceType = job.type,
               .sourceParts = job.parts,
               .source = *storage,
               .result = *converted};
        machine.run(job, recipe.count);
        storage = std::move(converted);
    }
    return storage;
}

void requireWithinStorage(const Case& source, const InputRecipe& input) {
    const int64_t span = storageSpan(input.sizes, input.strides);
    if (input.storage >= 0 && input.storage < std::ssize(source.storages)) {
        const StorageRecipe& storage = source.storages[input.storage];
        const int64_t end = (input.offset + span) * bytesOf(input.type);
        if (span == 0 || (input.offset >= 0 && end <= storage.count * bytesOf(finalTypeOf(storage))))
            return;
    }
    throw Error(ErrorKind::BadInput, "an input reaches outside its storage", source.line);
}

} // namespace

InputData::InputData(const Case& source, uint64_t seed) {
    requireFreeMemory(inputBytes(source), "Making this fusion's inputs", "Use smaller inputs or a GPU.");
    make(hostMachine(), source, seed);
}

InputData::InputData(Device& device, const Case& source, uint64_t seed) {
    make(*deviceMachine(device), source, seed);
}

void InputData::make(Machine& machine, const Case& source, uint64_t seed) {
    for (const StorageRecipe& recipe : source.storages) {
        m_memory.push_back(
            makeStorage(machine, recipe, portable::randomBits(portable::scramble(seed), m_memory.size())));
        m_storages.push_back(*m_memory.back());
    }
    for (const InputRecipe& input : source.inputs) {
        if (input.scalar) {
            m_arguments.push_back({.scalar = *input.scalar});
            continue;
        }
        requireWithinStorage(source, input);
        m_arguments.push_back({.address = m_storages[input.storage] + input.offset * bytesOf(input.type)});
    }
}

int64_t inputBytes(const Case& source) {
    int64_t bytes = 0;
    for (const StorageRecipe& recipe : source.storages)
        bytes += recipe.count * bytesOf(finalTypeOf(recipe));
    return bytes;
}

} // namespace fuselens
