#include "engine/platform/files.h"
#include "engine/runtime/disk_cache.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <thread>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
protected:
    std::vector<fs::path> files() const {
        std::vector<fs::path> found;
        for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
            if (entry.is_regular_file())
                found.push_back(entry.path());
        }
        return found;
    }

    static constexpr int64_t limit = 64 << 10;
    ScratchFolder folder;
    DiskCache cache{folder.path(), limit};
};

TEST_F(DiskCacheTest, TellsWhyItMisses) {
    const std::string value("bytes\0and more", 14);
    ASSERT_TRUE(cache.store({"source", "sm_90"}, value));
    EXPECT_EQ(cache.find({"source", "sm_90"}).value, value);
    EXPECT_EQ(cache.find({"source", "sm_80"}).miss, DiskCache::Miss::OtherVariant);
    EXPECT_EQ(cache.find({"other", "sm_90"}).miss, DiskCache::Miss::Absent);
}

TEST_F(DiskCacheTest, NoticesEveryTruncationAndEveryChangedByte) {
    cache.store({"source", "sm_90"}, "value");
    const std::string path = files().at(0);
    const std::string whole = readWholeFile(path).value();
    for (size_t i = 0; i < whole.size(); ++i) {
        std::string changed = whole;
        changed[i] ^= 1;
        for (const std::string& damaged : {whole.substr(0, i), changed}) {
            writeWholeFile(path, damaged);
            const DiskCache::Lookup lookup = cache.find({"source", "sm_90"});
            ASSERT_FALSE(lookup.value) << i;
            ASSERT_EQ(lookup.miss, DiskCache::Miss::Damaged) << i;
        }
    }
    cache.store({"source", "sm_90"}, "value");
    EXPECT_EQ(cache.find({"source", "sm_90"}).value, "value");
}

TEST_F(DiskCacheTest, KeepsToItsLimitAndKeepsWhatIsUsed) {
    const std::string value(1000, 'x');
    cache.store({"favourite", ""}, value);
    for (int i = 0; i < 150; ++i) {
        // File times are coarse, so the others are aged by hand.
        for (const fs::path& file : files())
            fs::last_write_time(file, fs::last_write_time(file) - std::chrono::seconds(1));
        ASSERT_TRUE(cache.find({"favourite", ""}).value) << i;
        cache.store({std::to_string(i), ""}, value);
    }
    int64_t bytes = 0;
    for (const fs::path& file : files())
        bytes += fs::file_size(file);
    EXPECT_LE(bytes, limit);
    EXPECT_GT(bytes, limit / 2);
    EXPECT_FALSE(cache.store({"huge", ""}, std::string(limit, 'x')));
}

TEST_F(DiskCacheTest, ReadersNeverSeeHalfAnEntry) {
    const auto write = [&](char letter) {
        for (int i = 0; i < 100; ++i) {
            cache.store({"shared", ""}, std::string(500, letter));
            const auto value = cache.find({"shared", ""}).value;
            ASSERT_TRUE(value == std::string(500, 'a') || value == std::string(500, 'b'));
        }
    };
    const std::jthread other(write, 'a');
    write('b');
}

TEST_F(DiskCacheTest, AFolderThatCannotBeMadeOnlyMisses) {
    writeWholeFile(folder.file("file"), "");
    const DiskCache blocked(folder.file("file/cache"), limit);
    EXPECT_FALSE(blocked.store({"source", ""}, "value"));
    EXPECT_FALSE(blocked.find({"source", ""}).value);
}

} // namespace
} // namespace fuselens
