#include "app/job/sharing.h"

#include "engine/ir/rounding.h"

#include <gtest/gtest.h>

#include <cmath>

namespace fuselens {
namespace {

/// Gives what is shared of an input with these values.
StorageRecipe sharedStorage(DType type, const std::vector<double>& values, std::string_view script = "") {
    StorageRecipe storage{.fill = StorageRecipe::Fill::Literal, .type = type, .count = std::ssize(values)};
    storage.bytes.resize(values.size() * bytesOf(type));
    for (int64_t i = 0; i < storage.count; ++i)
        storeElement(type, storage.bytes.data(), i, values[i]);
    Case source{.storages = {storage}, .inputs = {{.type = type, .storage = 0, .sizes = {storage.count}}}};
    const bool isReplaced = replaceRealValues(source, script).has_value();
    EXPECT_EQ(isReplaced, source.storages[0] != storage);
    EXPECT_EQ(source.notes.size(), isReplaced ? 1 : 0);
    return source.storages[0];
}

std::pair<double, double> sharedRange(DType type, const std::vector<double>& values) {
    const StorageRecipe storage = sharedStorage(type, values);
    EXPECT_EQ(storage.fill, StorageRecipe::Fill::Uniform);
    EXPECT_EQ(storage.bytes, "");
    return {realOf(storage.first), realOf(storage.second)};
}

TEST(Sharing, OnlyValuesThatTheScriptSpellsOutAreKept) {
    const auto isKept = [](DType type, const std::vector<double>& values, std::string_view script) {
        return sharedStorage(type, values, script).fill == StorageRecipe::Fill::Literal;
    };
    EXPECT_TRUE(isKept(DType::Int, {0, 2, -1, 3}, "T5 = torch.tensor([[0, 2], [-1, 3]])"));
    EXPECT_TRUE(isKept(DType::Half, {0.1, 1e-3, -INFINITY, NAN}, "[.1, 1e-3, -float('inf'), math.nan]"));
    EXPECT_TRUE(isKept(DType::Bool, {1, 0}, "[True, False]"));
    EXPECT_TRUE(isKept(DType::Float, {0.5, 0.5, 0.5}, "[0.5] * 3"));
    EXPECT_FALSE(isKept(DType::Int, {3, 2, 0}, "[0, 2, 3]"));
    EXPECT_FALSE(isKept(DType::Int, {5, 32}, "T5 = x.float32"));
    EXPECT_FALSE(isKept(DType::Bool, {1, 1, 0}, "64, 128, 0"));
}

TEST(Sharing, MadeUpValuesStayValidAndHideTheRealExtremes) {
    using Range = std::pair<double, double>;
    EXPECT_EQ(sharedRange(DType::Int, {-100, 7, 50256}), Range(0, 32769));
    EXPECT_EQ(sharedRange(DType::Int32, {9, 3, 3}), Range(1, 9));
    EXPECT_EQ(sharedRange(DType::Int, {-5, -9}), Range(-8, 0));
    EXPECT_EQ(sharedRange(DType::Bool, {0, 1}), Range(0, 2));
    EXPECT_EQ(sharedRange(DType::Double, {1e-9, 0.987, NAN, INFINITY}), Range(0.01, 0.98));
    EXPECT_EQ(sharedRange(DType::Half, {-65504, 3}), Range(-65000, 0));
    EXPECT_EQ(sharedRange(DType::Float, {3.14159}), Range(3, 3.1));
    EXPECT_EQ(sharedStorage(DType::Int, {2, 0, 1}).fill, StorageRecipe::Fill::Range) << "indices stay distinct";
}

TEST(Sharing, MessagesLoseTheFoldersOfAbsolutePaths) {
    EXPECT_EQ(withoutFolders("/home/me/a.py:3: no '/data/my run/x.pt' (/opt/lib/y.so), or dir=/a/b/"),
              "a.py:3: no 'x.pt' (y.so), or dir=b/");
    for (const char* text : {"a / b, 3 GB/s and x /2", "data/x.pt", "https://example.org/a/b", "/", "'/'"})
        EXPECT_EQ(withoutFolders(text), text);
}

} // namespace
} // namespace fuselens
