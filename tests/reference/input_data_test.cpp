#include "engine/reference/input_data.h"

#include "engine/ir/rounding.h"
#include "engine/platform/error.h"
#include "tests/emulator/device_test.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

namespace fuselens {
namespace {

using testing::ElementsAre;
using Fill = StorageRecipe::Fill;

std::vector<double> valuesOf(const StorageRecipe& recipe, uint64_t seed = 0) {
    const InputData data({.storages = {recipe}}, seed);
    std::vector<double> values(recipe.count);
    for (int64_t i = 0; i < recipe.count; ++i)
        values[i] = realOf(loadElement(recipe.casts.empty() ? recipe.type : recipe.casts.back(),
                                       reinterpret_cast<const void*>(data.storages()[0]), i));
    return values;
}

double moment(const std::vector<double>& values, double centre, int power) {
    const auto add = [&](double sum, double value) { return sum + std::pow(value - centre, power); };
    return std::accumulate(values.begin(), values.end(), 0.0, add) / static_cast<double>(values.size());
}

TEST(InputData, UniformValuesNeverRoundUpToTheirLimit) {
    const std::vector<double> values = valuesOf({Fill::Uniform, DType::BFloat16, 20000, -9.0, 9.0});
    EXPECT_EQ(std::ranges::min(values), -9);
    EXPECT_EQ(std::ranges::max(values), 8.9375);
    EXPECT_NEAR(moment(values, 0, 2), 27, 0.7);
    const std::vector<double> whole = valuesOf({Fill::Uniform, DType::Int32, 1000, int64_t{-9}, int64_t{10}});
    EXPECT_EQ(std::ranges::min(whole), -9);
    EXPECT_EQ(std::ranges::max(whole), 9);
}

TEST(InputData, NormalValuesHaveTheNormalMoments) {
    const std::vector<double> values = valuesOf({Fill::Normal, DType::Double, 100000, 5.0, 2.0});
    EXPECT_NEAR(moment(values, 5, 1), 0, 0.03);
    EXPECT_NEAR(moment(values, 5, 2), 4, 0.08);
    EXPECT_NEAR(moment(values, 5, 4), 48, 2);
}

TEST(InputData, FollowsRangesLiteralsAndCasts) {
    EXPECT_THAT(valuesOf({Fill::Range, DType::Float, 3, -1.5, 1.25, "", {DType::Int32, DType::Half}}),
                ElementsAre(-1, 0, 1));
    EXPECT_THAT(valuesOf({Fill::Range, DType::Half, 2, -HUGE_VAL, 0.0}), ElementsAre(-HUGE_VAL, -HUGE_VAL));
    EXPECT_THAT(valuesOf({Fill::Literal, DType::Bool, 2, {}, {}, {'\1', '\0'}, {DType::ComplexFloat}}),
                ElementsAre(1, 0));
}

TEST(InputData, DependsOnTheSeed) {
    const StorageRecipe recipe = {Fill::Uniform, DType::Float, 8, 0.0, 1.0};
    EXPECT_EQ(valuesOf(recipe, 1), valuesOf(recipe, 1));
    EXPECT_NE(valuesOf(recipe, 1), valuesOf(recipe, 2));
}

TEST(InputData, RefusesAViewThatLeavesItsStorage) {
    Case source = {.storages = {{Fill::Range, DType::Float, 6}},
                   .inputs = {{.storage = 0, .sizes = {2, 2}, .strides = {3, 1}, .offset = 1}}};
    const InputData data(source);
    EXPECT_EQ(data.arguments()[0].address, data.storages()[0] + 4);
    source.inputs[0].offset = 2;
    EXPECT_THROW(InputData{source}, Error);
}

class InputDataOnDevice : public DeviceTest {};

TEST_P(InputDataOnDevice, HasTheHostsBytes) {
    Case source;
    for (int type = 0; type <= static_cast<int>(DType::ComplexDouble); ++type)
        for (const Fill fill : {Fill::Uniform, Fill::Normal, Fill::Range})
            source.storages.push_back({fill, static_cast<DType>(type), 300, 0.3, 2.1});
    const InputData onHost(source, 7), onDevice(device(), source, 7);
    for (size_t i = 0; i < source.storages.size(); ++i) {
        std::string bytes(300 * bytesOf(source.storages[i].type), '\0');
        device().download(bytes.data(), onDevice.storages()[i], std::ssize(bytes));
        EXPECT_TRUE(bytes == std::string(reinterpret_cast<const char*>(onHost.storages()[i]), bytes.size())) << i;
    }
}

FUSELENS_ON_EVERY_DEVICE(InputDataOnDevice);

} // namespace
} // namespace fuselens
