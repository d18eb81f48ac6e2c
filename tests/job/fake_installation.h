// A folder laid out as an installation whose readers and runners are fake_host.py, with room for a test's own files.
#pragma once

#include "app/job/job.h"
#include "app/system/files.h"
#include "engine/platform/files.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"
#include "tests/report/example_report.h"

namespace fuselens {

class FakeInstallation {
public:
    FakeInstallation() {
        writeFile(hosts().installation.hostScript, readFile(FAKE_HOST));
        write("example_fusion.json", toJson(exampleFusion()));
        std::filesystem::create_directories(hosts().installation.embeddedHost.parent_path());
        std::filesystem::create_symlink(SYSTEM_PYTHON, hosts().installation.embeddedHost);
        std::filesystem::create_symlink(SYSTEM_PYTHON, path("users-python"));
    }

    std::filesystem::path path(const std::string& name = "") const { return m_folder.file(name); }
    std::filesystem::path write(const std::string& name, std::string_view text) const {
        writeFile(path(name), text);
        return path(name);
    }
    Hosts hosts() const { return {Installation::under(m_folder.path()), path("users-python")}; }
    Job job(std::string_view script) const { return {.script = write("script.py", script), .hosts = hosts()}; }

    void installGpu(std::string_view name = "Test GPU") const { write("gpu", name); }
    /// What the fake host has logged, such as "read by fuselens-python".
    std::vector<std::string> events() const { return splitLines(readFile(path("events"))); }

private:
    ScratchFolder m_folder;
};

} // namespace fuselens
