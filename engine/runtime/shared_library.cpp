#include "engine/runtime/shared_library.h"

#include "engine/platform/error.h"
#include "engine/platform/process.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <filesystem>
#include <glob.h>
#include <link.h>
#include <span>
#include <sys/auxv.h>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// These CUDA versions, newest first, declare every function that Fuselens calls in the same way.
constexpr std::array majorVersions = {13, 12};

/// Lists the paths under `root` that match the glob `pattern`. The root is literal, and if empty has no match.
std::vector<std::string> matches(const std::string& root, std::string_view pattern) {
    if (root.empty())
        return {};
    std::string escaped;
    for (const char letter : root)
        escaped += std::string_view("\\*?[]{},").find(letter) == std::string::npos ? std::string{letter}
                                                                                   : std::string{'\\', letter};
    glob_t found{};
    glob(fmt::format("{}/{}", escaped, pattern).c_str(), GLOB_BRACE, nullptr, &found);
    std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return paths;
}

/// Returns the prefix of the running program without resolving links, which for Python is its virtual environment.
std::string programPrefix() {
    return fs::path(reinterpret_cast<const char*>(getauxval(AT_EXECFN))).parent_path().parent_path();
}

/// Lists the folders above the program or Python extension that holds this code, nearest first.
std::vector<std::string> foldersAboveFuselens() {
    Dl_info info{};
    link_map* module = nullptr;
    dladdr1(reinterpret_cast<void*>(&programPrefix), &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
    std::error_code ignored;
    fs::path folder = fs::canonical(module && *module->l_name ? module->l_name : "/proc/self/exe", ignored);
    // Seven levels lead from build/default/lib/fuselens/python/fuselens to the checkout.
    std::vector<std::string> folders(7);
    for (std::string& entry : folders)
        entry = folder = folder.parent_path();
    return folders;
}

/// The folders above Fuselens include shared ones such as /tmp, where anyone could have planted a library.
bool isProjectFolder(const std::string& folder) {
    return !matches(folder, "{cmake/Cuda.cmake,libexec/fuselens}").empty() &&
           (fs::status(folder).permissions() & fs::perms::others_write) == fs::perms::none;
}

/// Lists the folders where a CUDA toolkit may be, in order of preference.
std::vector<std::string> toolkitFolders() {
    std::vector<std::string> folders;
    for (const std::string& root :
         {environmentValue("CUDA_HOME"), environmentValue("CUDA_PATH"), std::string("/usr/local/cuda"),
          std::string("/opt/cuda"), environmentValue("CONDA_PREFIX")}) {
        if (!root.empty())
            folders.push_back(root);
    }
    return folders;
}

void* open(const std::string& path, int flags = 0) {
    return dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
}

void* findCudaLibrary(std::string_view name, std::span<const int> majors) {
    const auto fileOf = [&](int major) { return fmt::format("lib{}.so.{}", name, major); };
    for (const int major : majors) {
        if (void* handle = open(fileOf(major), RTLD_NOLOAD))
            return handle;
    }
    for (const std::string& folder : cudaLibraryFolders()) {
        for (const int major : majors) {
            if (void* handle = open(folder + "/" + fileOf(major)))
                return handle;
        }
    }
    for (const int major : majors) {
        if (void* handle = open(fileOf(major)))
            return handle;
    }
    return nullptr;
}

} // namespace

std::string CudaVersion::text() const {
    return fmt::format("{}.{}", major, minor);
}

std::optional<CudaVersion> driverCudaVersion() {
    void* handle = open("libcuda.so.1");
    const auto get = reinterpret_cast<int (*)(int*)>(handle ? dlsym(handle, "cuDriverGetVersion") : nullptr);
    int version = 0;
    if (!get || get(&version) != 0)
        return std::nullopt;
    return CudaVersion{version / 1000, version % 1000 / 10};
}

std::vector<std::string> cudaPrograms(std::string_view name) {
    std::vector<std::string> programs;
    const auto add = [&](const std::string& root, std::string_view folders) {
        for (std::string& program : matches(root, fmt::format("{}/{}", folders, name)))
            programs.push_back(std::move(program));
    };
    // These come first, since a toolkit's may be older than the NVRTC that a wheel has brought.
    for (const std::string& folder : foldersAboveFuselens())
        if (isProjectFolder(folder))
            add(folder, ".deps/nvdisasm/nvidia/*/bin");
    for (const std::string& prefix :
         {programPrefix(), environmentValue("VIRTUAL_ENV"), environmentValue("CONDA_PREFIX"), environmentValue("HOME"),
          std::string("/usr/local")})
        add(prefix, "{,.local/}lib/python3*/{site,dist}-packages/nvidia/*/bin");
    for (const std::string& toolkit : toolkitFolders())
        add(toolkit, "bin");
    return programs;
}

std::vector<std::string> cudaLibraryFolders() {
    std::vector<std::string> folders;
    const auto add = [&](const std::string& root, std::string_view pattern) {
        for (std::string& folder : matches(root, pattern))
            folders.push_back(std::move(folder));
    };
    constexpr std::string_view wheels = "{,.local/}lib/python3*/{site,dist}-packages/nvidia/*/lib";
    // If this process imports PyTorch later, it gets whichever copy is already loaded. So its own come first.
    add(programPrefix(), wheels);
    for (const std::string& toolkit : toolkitFolders())
        add(toolkit, "{lib64,lib,extras/CUPTI/lib64}");
    for (const std::string& prefix : {environmentValue("VIRTUAL_ENV"), environmentValue("CONDA_PREFIX"),
                                      environmentValue("HOME"), std::string("/usr/local")})
        add(prefix, wheels);
    for (const std::string& folder : foldersAboveFuselens()) {
        if (isProjectFolder(folder))
            add(folder, "{lib/fuselens/cuda,.deps/cuda}{,/lib,/nvidia/*/lib}");
    }
    return folders;
}

SharedLibrary SharedLibrary::driver() {
    void* handle = open("libcuda.so.1");
    if (!handle)
        throw Error(ErrorKind::Missing, "no NVIDIA driver is installed (libcuda.so.1 was not found)");
    return SharedLibrary(handle);
}

SharedLibrary SharedLibrary::cuda(std::string_view name, std::string_view wheel) {
    const std::optional<CudaVersion> supported = driverCudaVersion();
    const auto newest =
        std::ranges::find_if(majorVersions, [&](int major) { return !supported || major <= supported->major; });
    void* handle = findCudaLibrary(name, {newest, majorVersions.end()});
    if (!handle)
        handle = findCudaLibrary(name, {majorVersions.begin(), newest});
    if (!handle)
        throw Error(ErrorKind::Missing,
                    fmt::format("lib{}.so of CUDA 12 or 13 was not found. Install the CUDA toolkit, set CUDA_HOME to "
                                "where it is, or run `pip install {}` in the active Python environment",
                                name, wheel));
    return SharedLibrary(handle).withNeighbours(fmt::format("lib{}-builtins.so.*", name));
}

SharedLibrary SharedLibrary::withNeighbours(std::string_view pattern) const {
    for (const std::string& neighbour : matches(fs::path(path()).parent_path(), pattern))
        open(neighbour);
    return *this;
}

void* SharedLibrary::symbol(const char* name) const {
    void* address = dlsym(m_handle, name);
    if (!address)
        throw Error(ErrorKind::Missing, fmt::format("{} is too old: it has no {}. Install a newer CUDA", path(), name));
    return address;
}

void SharedLibrary::requireDriverSupport() const {
    const std::optional<CudaVersion> supported = driverCudaVersion();
    const std::string file = path();
    const size_t suffix = file.rfind(".so.");
    const int major = suffix == std::string::npos ? 0 : std::atoi(file.c_str() + suffix + 4);
    if (supported && major > supported->major)
        throw Error(
            ErrorKind::Missing,
            fmt::format("{0} belongs to CUDA {1}, but the driver supports only CUDA {2}. Update the driver, set "
                        "CUDA_HOME to a CUDA {3} toolkit, or use a Python whose PyTorch was built for CUDA {3}",
                        file, major, supported->text(), supported->major));
}

std::string SharedLibrary::path() const {
    link_map* module = nullptr;
    dlinfo(m_handle, RTLD_DI_LINKMAP, static_cast<void*>(&module));
    return module->l_name;
}

} // namespace fuselens
