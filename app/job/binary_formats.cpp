#include "app/job/binary_formats.h"

#include "app/system/files.h"
#include "engine/platform/error.h"

#include <fmt/core.h>

#include <fstream>

namespace fuselens {
namespace {

using namespace std::string_view_literals;

/// A file is of this format if it has the extension, where one is given, and holds `magic` at `offset`.
struct BinaryFormat {
    std::string_view name;
    std::string_view advice;
    std::string_view magic;
    std::string_view extension;
    size_t offset = 0;
};

constexpr std::string_view unpackAdvice = "Unpack it, and open the script or the log inside";
constexpr std::string_view tensorsAdvice = "Open a script that loads the tensors and passes them to a FusionDefinition";
constexpr std::string_view dumpAdvice =
    "To get a repro, run the Python program with NVFUSER_DUMP=python_definition and open its output";
constexpr std::string_view nsysAdvice = "Open the output of `nsys stats --report cuda_gpu_trace FILE`";
constexpr std::string_view copyAdvice = "Copy the script's text into a file, and open that";
constexpr std::string_view zipMagic = "PK\x03\x04";

/// The first row that matches wins.
constexpr BinaryFormat binaryFormats[] = {
    {"a PyTorch checkpoint", tensorsAdvice, zipMagic, ".pt"},
    {"a PyTorch checkpoint", tensorsAdvice, zipMagic, ".pth"},
    {"a PyTorch checkpoint", tensorsAdvice, zipMagic, ".ckpt"},
    {"a PyTorch checkpoint", tensorsAdvice, zipMagic, ".bin"},
    {"an archive of NumPy arrays", tensorsAdvice, zipMagic, ".npz"},
    {"a Word document", copyAdvice, zipMagic, ".docx"},
    {"an Excel workbook", dumpAdvice, zipMagic, ".xlsx"},
    {"a ZIP archive", unpackAdvice, zipMagic},
    {"a gzip file", unpackAdvice, "\x1f\x8b"},
    {"a bzip2 file", unpackAdvice, "1AY&SY", "", 4},
    {"an xz file", unpackAdvice, "\xfd\x37zXZ"},
    {"a Zstandard file", unpackAdvice, "\x28\xb5\x2f\xfd"},
    {"a 7-Zip archive", unpackAdvice, "7z\xbc\xaf"},
    {"a tar archive", unpackAdvice, "ustar\0"sv, "", 257},
    {"a tar archive", unpackAdvice, "ustar  \0"sv, "", 257},
    {"a NumPy array", tensorsAdvice, "\x93NUMPY"},
    {"a safetensors checkpoint", tensorsAdvice, "\0\0\0{\""sv, "", 5},
    {"a Python pickle", tensorsAdvice, "\x80\x02"},
    {"a Python pickle", tensorsAdvice, "\x80\x03"},
    {"a Python pickle", tensorsAdvice, "\x80\x04"},
    {"a Python pickle", tensorsAdvice, "\x80\x05"},
    {"an ONNX model", dumpAdvice, "", ".onnx"},
    {"an Nsight Systems report", nsysAdvice, "", ".nsys-rep"},
    {"an Nsight Systems report", nsysAdvice, "", ".qdrep"},
    {"an Nsight Compute report", dumpAdvice, "", ".ncu-rep"},
    {"a cubin", dumpAdvice, "\177ELF", ".cubin"},
    {"a compiled program or library", dumpAdvice, "\177ELF"},
    {"Python bytecode", "Open the .py file that it was compiled from", "\r\n", ".pyc", 2},
    {"a PDF document", copyAdvice, "%PDF-"},
    {"a PNG image", copyAdvice, "\x89PNG"},
    {"a JPEG image", copyAdvice, "\xff\xd8\xff"},
    {"a GIF image", copyAdvice, "GIF89a"},
};
/// Enough to hold every format's magic.
constexpr size_t examinedBytes = 512;

} // namespace

void requireScriptFile(const std::filesystem::path& path) {
    // The format is named first, since checkpoints and profiles are often past the limit for a script too.
    if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
        std::string head(examinedBytes, '\n');
        std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
        // The reader takes only the graph from an exported program, so its weights may be of any size.
        if (hasExtension(path, ".pt2") && head.starts_with(zipMagic))
            return;
        for (const BinaryFormat& format : binaryFormats)
            if ((format.extension.empty() || path.extension() == format.extension) &&
                std::string_view(head).substr(format.offset).starts_with(format.magic))
                throw Error(ErrorKind::BadInput,
                            fmt::format("this is {}, not a repro script. {}", format.name, format.advice));
    }
    readScriptFile(path);
}

} // namespace fuselens
