// Finds and loads NVIDIA's libraries on first use, so that Fuselens can start and inspect on a machine without them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselens {

struct CudaVersion {
    int major = 0;
    int minor = 0;

    /// Returns a version such as "13.0".
    std::string text() const;
};

/// Returns the newest version that the driver supports, without initialising it, or nothing if there is no driver.
std::optional<CudaVersion> driverCudaVersion();

/// A library stays loaded for the life of the process.
class SharedLibrary {
public:
    /// Loads the GPU driver. Throws ErrorKind::Missing if there is none.
    static SharedLibrary driver();
    /// Loads "nvrtc", "cupti" or "cublasLt". It prefers a copy that is already in the process, then
    /// cudaLibraryFolders(), then the system's path. A copy that is too new for the driver is the last resort. If there
    /// is none, it throws ErrorKind::Missing, and suggests installing `wheel`.
    static SharedLibrary cuda(std::string_view name, std::string_view wheel);

    /// Loads the libraries beside this one that match the glob `pattern`. A library that opens another by its bare name
    /// finds it outside the system's path only if it is loaded already.
    SharedLibrary withNeighbours(std::string_view pattern) const;

    /// Throws ErrorKind::Missing where the library is too old to have it.
    void* symbol(const char* name) const;
    std::string path() const;
    /// Throws ErrorKind::Missing, naming the conflict, where it belongs to a newer CUDA than the driver supports.
    void requireDriverSupport() const;

private:
    explicit SharedLibrary(void* handle) : m_handle(handle) {}

    void* m_handle;
};

/// Lists the existing copies of one of CUDA's programs, in order of preference.
std::vector<std::string> cudaPrograms(std::string_view name);
/// Lists the existing folders that may hold CUDA's libraries, in order of preference.
std::vector<std::string> cudaLibraryFolders();

} // namespace fuselens

#define FUSELENS_QUOTE(text) #text
/// Declares a function pointer in a struct whose first member is the SharedLibrary `library`. Where CUDA's header
/// renames the function, as with cuMemAlloc_v2, the member and the symbol are renamed with it.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name, not an expression.
#define FUSELENS_IMPORT(function)                                                                                      \
    decltype(&::function) function = reinterpret_cast<decltype(&::function)>(library.symbol(FUSELENS_QUOTE(function)))
// NOLINTEND(bugprone-macro-parentheses)
