#include "app/experiments/program.h"

#include "app/system/files.h"
#include "engine/platform/files.h"

namespace fuselens {
namespace {

constexpr size_t maxOutput = 64 << 20;

} // namespace

ProgramEnd runOnFile(std::vector<std::string> command, const std::string& name, std::string_view contents,
                     const Supervision& supervision) {
    const ScratchFolder folder;
    writeFile(folder.file(name), contents);
    command.push_back(folder.file(name));
    Child child(command);
    ProgramEnd end;
    const auto keep = [&](std::string_view bytes) {
        end.output += bytes;
        if (end.output.size() > maxOutput)
            end.output.erase(maxOutput / 4, maxOutput / 2);
    };
    while (true) {
        const auto received = child.receive(supervision.deadline(), supervision.stop, keep);
        if (const auto* silence = std::get_if<Child::Silence>(&received)) {
            const bool hasEnded = *silence == Child::Silence::Ended;
            end.how = hasEnded ? child.describeEnd() : "timed out";
            end.exitCode = hasEnded ? child.exitCode() : std::nullopt;
            return end;
        }
    }
}

} // namespace fuselens
