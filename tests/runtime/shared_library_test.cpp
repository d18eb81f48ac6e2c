#include "engine/platform/error.h"
#include "engine/platform/files.h"
#include "engine/runtime/shared_library.h"

#include <gmock/gmock.h>

#include <filesystem>

namespace fuselens {
namespace {

using testing::HasSubstr;

class ScopedVariable {
public:
    ScopedVariable(const char* name, const std::string& value) : m_name(name) {
        if (const char* old = std::getenv(name))
            m_old = old;
        setenv(name, value.c_str(), 1);
    }
    ~ScopedVariable() { m_old ? setenv(m_name, m_old->c_str(), 1) : unsetenv(m_name); }

private:
    const char* m_name;
    std::optional<std::string> m_old;
};

TEST(SharedLibrary, LooksInTheToolkitAndThenInWheelsWhateverTheirFoldersAreCalled) {
    const ScratchFolder folder;
    const std::string toolkit = folder.file("cuda [13], *new*");
    const std::string environment = folder.file("{venv}");
    const std::vector<std::string> expected = {toolkit + "/lib64", toolkit + "/extras/CUPTI/lib64",
                                               environment + "/lib/python3.12/site-packages/nvidia/cu13/lib"};
    for (const std::string& path : expected)
        std::filesystem::create_directories(path);
    const ScopedVariable home("CUDA_HOME", toolkit);
    const ScopedVariable active("VIRTUAL_ENV", environment);

    std::vector<std::string> found = cudaLibraryFolders();
    std::erase_if(found, [&](const std::string& path) { return !path.starts_with(folder.path()); });
    EXPECT_EQ(found, expected);
}

TEST(SharedLibrary, SaysHowToGetWhatIsMissing) {
    EXPECT_THAT(
        [] { SharedLibrary::cuda("absent", "its-wheel"); },
        testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, ErrorKind::Missing),
                                              testing::Property(&Error::what, HasSubstr("pip install its-wheel")))));
    EXPECT_THAT([] { SharedLibrary::cuda("nvrtc", "").symbol("nvrtcOfTheFuture"); },
                testing::ThrowsMessage<Error>(HasSubstr("too old")));
}

} // namespace
} // namespace fuselens
