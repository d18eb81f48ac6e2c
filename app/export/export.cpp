#include "app/export/export.h"

#include "app/export/document.h"
#include "app/export/graph_formats.h"
#include "app/export/trace.h"
#include "app/job/sharing.h"
#include "app/system/files.h"
#include "engine/export/repro_script.h"
#include "engine/report/statistics.h"
#include "engine/report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace fuselens {
namespace {

namespace fs = std::filesystem;

/// Turns a script's text into one harmless part of a path.
std::string fileNameOf(std::string text) {
    constexpr size_t longest = 80;
    std::ranges::replace_if(
        text, [](unsigned char character) { return std::isalnum(character) == 0 && character != '-'; }, '_');
    text.erase(0, text.find_first_not_of('-'));
    return text.empty() ? "fusion" : text.substr(0, longest);
}

constexpr std::array<ExportFormat, 10> formats = {
    {{"cuda", "", "Kernels, as a CUDA project", OutputKind::Kernels},
     {"ptx", "", "Kernels, as PTX", OutputKind::Kernels},
     {"cubin", "", "Kernels, as cubins", OutputKind::Kernels},
     {"stages", "", "Each stage of the compiler, as text", OutputKind::Stages},
     {"svg", ".svg", "The graph, as SVG", OutputKind::Svg},
     {"dot", ".dot", "The graph, as DOT", OutputKind::Dot},
     {"html", ".html", "A report, as one HTML file", OutputKind::Html},
     {"markdown", ".md", "A summary, as Markdown for an issue", OutputKind::Markdown},
     {"trace", ".json", "A trace, for Perfetto", OutputKind::Trace},
     {"repro", ".py", "A repro script", OutputKind::Repro}}};

bool haveSameKernels(const FusionReport& a, const FusionReport& b) {
    return std::ranges::equal(a.segments, b.segments, [](const SegmentReport& x, const SegmentReport& y) {
        return x.ops == y.ops &&
               std::ranges::equal(x.kernels, y.kernels, [](const KernelReport& p, const KernelReport& q) {
                   return p.source == q.source && p.grid == q.grid && p.block == q.block;
               });
    });
}

/// Returns the path of an export that is one file.
fs::path fileIn(const fs::path& destination, const std::string& stem, std::string_view extension) {
    std::error_code ignored;
    const bool isNamed = destination.extension() == extension && !fs::is_directory(destination, ignored);
    return isNamed ? destination : destination / (stem + std::string(extension));
}

void drawGraph(Workbench& bench, pugi::xml_node parent, const FusionReport& fusion, const std::string& compiler,
               int number) {
    bench.enter("layout");
    addGraphSvg(parent, fusion, compiler, number, bench.job.hosts.installation.layout, bench.supervision());
}

std::string documentOf(Workbench& bench, const Overview& overview, const std::string& format) {
    int pictures = 0;
    const auto draw = [&](pugi::xml_node parent, const FusionReport& fusion, const std::string& compiler) {
        drawGraph(bench, parent, fusion, compiler, pictures++);
    };
    return format == "html" ? htmlOf(overview, draw) : markdownOf(overview);
}

const ExportFormat& formatNamed(const std::string& name) {
    const auto* const format = std::ranges::find(formats, name, &ExportFormat::name);
    if (format == formats.end())
        throw Error(ErrorKind::BadInput, "there is no format " + name);
    return *format;
}

class Exporter {
public:
    Exporter(Workbench& bench, const Report& report, const ExportOrder& order)
        : m_bench(bench), m_report(report), m_order(order), m_keys(fusionKeys(report)) {
        m_extension = formatNamed(order.format).extension;
        m_export.kind = formatNamed(order.format).kind;
        const bool showsAnyCompiler = isDocument(order.format) || order.format == "trace";
        for (int i = 0; i < std::ssize(report.fusions); ++i)
            if (order.fusion.value_or(i) == i &&
                (isPlanned(report.fusions[i]) || (order.format == "repro" && !order.segment) ||
                 (showsAnyCompiler && !report.fusions[i].others.empty())))
                m_fusions.push_back(i);
        if (m_fusions.empty())
            throw Error(ErrorKind::BadInput, "there is no planned fusion to export");
        if (order.segment && (order.format != "repro" || m_fusions.size() > 1))
            throw Error(ErrorKind::BadInput, "a segment can be exported only as a repro, and of one fusion");
    }

    Export run() {
        const std::string& format = m_order.format;
        if (isDocument(format))
            addFile("", documentOf(m_bench, overviewOf({script()}), format));
        else if (format == "trace")
            addFile("_trace", traceOf(m_report, m_fusions));
        else
            std::ranges::for_each(m_fusions, [&](int fusion) { addFusion(fusion); });
        requireFolderWasMeant();
        return std::move(m_export);
    }

private:
    ScriptReport script() const {
        return {.name = fs::path(m_report.scriptPath).filename(),
                .report = std::make_shared<Report>(m_report),
                .onlyFusion = m_order.fusion,
                .isNarrowed = m_order.isNarrowed};
    }

    void requireFolderWasMeant() const {
        const fs::path& path = m_order.destination;
        const auto* const meant = std::ranges::find(formats, path.extension().string(), &ExportFormat::extension);
        std::error_code ignored;
        if (!path.has_extension() || meant == formats.end() || m_export.files.contains(path) ||
            fs::is_directory(path, ignored))
            return;
        throw Error(
            ErrorKind::BadInput,
            meant->name == m_order.format
                ? fmt::format("{} names one file, but there are {} fusions; choose one, or name a folder",
                              path.string(), m_fusions.size())
                : fmt::format("{} names a file of the format {}, but the format is {}; choose {}, or name a folder",
                              path.string(), meant->name, m_order.format, meant->name));
    }

    void addFusion(int index) {
        FusionReport fusion = m_report.fusions[index];
        std::string comment;
        const bool holdsInputs = m_order.format != "svg" && m_order.format != "dot";
        if (holdsInputs && !m_bench.keepValues) {
            if (const std::optional<std::string> note = replaceRealValues(fusion.source, m_report.scriptText)) {
                m_export.notes.push_back(m_fusions.size() > 1 ? m_keys[index] + ": " + *note : *note);
                comment = "# " + *note + "\n";
            }
        }
        // The number keeps apart two names that differ only in what a path cannot hold.
        const std::string own = m_fusions.size() > 1 ? fmt::format("{}_{}", index, fileNameOf(m_keys[index])) : "";
        const std::string suffix = own.empty() ? "" : "_" + own;
        if (m_order.format == "svg") {
            pugi::xml_document picture;
            drawGraph(m_bench, picture, fusion, ownCompiler, m_pictures++);
            addFile(suffix, xmlTextOf(picture));
        } else if (m_order.format == "dot") {
            addFile(suffix, dotOf(fusion));
        } else if (m_order.segment) {
            addFile(fmt::format("_segment_{}", *m_order.segment), comment + askRunner(fusion).at("repro.py"));
        } else if (m_order.format == "repro") {
            addFile(suffix + "_repro", comment + reproScript(fusion.source));
            if (!fusion.source.whatIf.empty())
                m_export.notes.emplace_back("A repro script holds the fusion, but not a what-if's choices.");
        } else {
            for (auto& [name, contents] : askRunner(fusion)) {
                // The runner may be another machine's.
                if (fs::path(name).is_absolute() || name.find("..") != std::string::npos)
                    throw Error(ErrorKind::Internal, "the runner named a file outside the export: " + name);
                m_export.files[m_order.destination / own / name] = std::move(contents);
            }
        }
    }

    void addFile(const std::string& suffix, std::string contents) {
        if (m_export.kind == OutputKind::Repro)
            contents += reproSignature;
        const bool isOneFile = m_fusions.size() == 1 || suffix.empty() || m_order.format == "trace";
        const std::string stem = fileNameOf(fs::path(m_report.scriptPath).stem()) + suffix;
        m_export.files[isOneFile ? fileIn(m_order.destination, stem, m_extension)
                                 : m_order.destination / (stem + std::string(m_extension))] = std::move(contents);
    }

    std::string recorded(const std::string& key) const { return factOf(m_report.environment, key); }

    std::map<std::string, std::string> askRunner(const FusionReport& fusion) {
        const Request& given = m_bench.job.request;
        Request request{.source = fusion.source,
                        .arch = given.arch,
                        .useCache = given.useCache,
                        .preciseMath = given.preciseMath || recorded("math") == "precise",
                        .exportFormat = m_order.format,
                        .exportSegment = m_order.segment,
                        .useTuning = fusion.source.tuning.has_value()};
        Partial answer = m_bench.ask(request);
        // This machine's own GPU is tried first, since its properties are known better than those of a named one.
        if (request.arch.empty() && !recorded("arch").empty() && answer.environment["arch"] != recorded("arch")) {
            request.arch = recorded("arch");
            answer = m_bench.ask(request);
        }
        if (!haveSameKernels(answer.fusion, fusion))
            m_export.notes.push_back(
                fmt::format("{} was planned again, and its kernels differ from those in the Report.", fusion.name));
        return std::move(answer.files);
    }

    Workbench& m_bench;
    const Report& m_report;
    const ExportOrder& m_order;
    std::vector<std::string> m_keys;
    std::string_view m_extension;
    std::vector<int> m_fusions;
    Export m_export;
    int m_pictures = 0;
};

} // namespace

std::span<const ExportFormat> exportFormats() {
    return formats;
}

Export makeExport(Workbench& bench, const Report& report, const ExportOrder& order) {
    // The values are replaced later, in the formats that hold them.
    const SharedReport shared = forSharing(report, true);
    return Exporter(bench, shared.report, order).run();
}

bool isDocument(std::string_view format) {
    return format == "html" || format == "markdown";
}

Export makeExport(Workbench& bench, const std::vector<ScriptReport>& scripts, const std::string& title,
                  const ExportOrder& order) {
    const ExportFormat& format = formatNamed(order.format);
    const fs::path& destination = order.destination;
    const bool isOneFile = isDocument(order.format) && !order.segment;
    if (destination.has_extension() && !(isOneFile && destination.extension() == format.extension) &&
        std::ranges::count(formats, destination.extension().string(), &ExportFormat::extension) > 0)
        throw Error(ErrorKind::BadInput,
                    fmt::format("{} names one file, but the format {} needs {} for these {} scripts",
                                destination.string(), order.format,
                                isOneFile ? fmt::format("a {} file", format.extension) : "a folder", scripts.size()));
    Export made = {format.kind};
    if (isOneFile) {
        std::vector<ScriptReport> shared = scripts;
        for (ScriptReport& script : shared) {
            script.report = std::make_shared<Report>(forSharing(*script.report, true).report);
            for (auto& [fusion, failure] : script.failures)
                failure = withoutFolders(failure);
        }
        made.files[fileIn(destination, fileNameOf(title), format.extension)] =
            documentOf(bench, overviewOf(std::move(shared), title), order.format);
        return made;
    }
    for (size_t i = 0; i < scripts.size(); ++i) {
        // A Report's path is a stranger's text, so the number keeps the folders apart.
        ExportOrder own = order;
        own.destination /= fmt::format("{}_{}", i, fileNameOf(fs::path(scripts[i].name).stem()));
        own.fusion = scripts[i].onlyFusion;
        Export part = makeExport(bench, *scripts[i].report, own);
        made.files.merge(part.files);
        made.notes.insert(made.notes.end(), part.notes.begin(), part.notes.end());
    }
    return made;
}

Export exportInto(OutputKind kind, const fs::path& folder, const std::map<std::string, std::string>& files) {
    Export made{kind};
    for (const auto& [name, contents] : files)
        made.files[folder / name] = contents;
    return made;
}

std::vector<fs::path> filesInTheWay(const Export& made) {
    std::vector<fs::path> existing;
    for (const auto& [path, contents] : made.files) {
        requireWritable(path, made.kind);
        if (std::error_code ignored; !isStream(path) && fs::exists(fs::symlink_status(path, ignored)))
            existing.push_back(path);
    }
    return existing;
}

std::string describeInTheWay(const std::vector<fs::path>& files) {
    return files.at(0).string() + (files.size() == 1
                                       ? " exists"
                                       : fmt::format(" and {} exist", formatCount(std::ssize(files) - 1, "more file")));
}

void writeExport(const Export& made) {
    for (const auto& [path, contents] : made.files)
        requireWritable(path, made.kind);
    for (const auto& [path, contents] : made.files)
        writeFile(path, contents);
}

std::string describeWritten(const Export& made) {
    const fs::path& first = made.files.begin()->first;
    if (made.files.size() == 1)
        return "Wrote " + first.string();
    const fs::path& last = made.files.rbegin()->first;
    return fmt::format("Wrote {} files in {}", made.files.size(), commonFolder(first, last).string());
}

} // namespace fuselens
