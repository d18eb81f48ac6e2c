// NVIDIA's libraries, found and loaded on first use, so that Fuselens starts and inspects on a machine that has none.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselens {

struct CudaVersion {
    int major = 0;
    int minor = 0;

    /// "13.0"
    std::string text() const;
};

/// The newest that the driver supports, found without starting it; nothing where there is no driver.
std::optional<CudaVersion> driverCudaVersion();

/// A library stays loaded for the life of the process.
class SharedLibrary {
public:
    /// The GPU driver. Throws ErrorKind::Missing.
    static SharedLibrary driver();
    /// "nvrtc", "cupti" or "cublasLt": the one already in the process, or else the first in cudaLibraryFolders() or on
    /// the system's path; but one that is too new for the driver only if there is no other. Throws ErrorKind::Missing,
    /// naming `wheel` as a way to get it.
    static SharedLibrary cuda(std::string_view name, std::string_view wheel);

    /// Throws ErrorKind::Missing where the library is too old to have it.
    void* symbol(const char* name) const;
    std::string path() const;
    /// Throws ErrorKind::Missing, naming the conflict, where it belongs to a newer CUDA than the driver supports.
    void requireDriverSupport() const;

private:
    explicit SharedLibrary(void* handle) : m_handle(handle) {}

    void* m_handle;
};

/// Where CUDA toolkits may be, most wanted first.
std::vector<std::string> toolkitFolders();
/// The existing folders that may hold CUDA's libraries, most wanted first.
std::vector<std::string> cudaLibraryFolders();

} // namespace fuselens

#define FUSELENS_QUOTE(text) #text
/// Declares a function pointer in a struct whose first member is the SharedLibrary `library`. Where CUDA's header
/// renames the function, as with cuMemAlloc_v2, the member and the symbol follow.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name, not an expression.
#define FUSELENS_IMPORT(function)                                                                                      \
    decltype(&::function) function = reinterpret_cast<decltype(&::function)>(library.symbol(FUSELENS_QUOTE(function)))
// NOLINTEND(bugprone-macro-parentheses)
