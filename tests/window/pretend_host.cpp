// Stands in for a reader and a runner, so that the window can be tested on what needs a GPU, and on children that
// misbehave on cue. A script's first line says what to do, as in "# hang".
#include "app/system/files.h"
#include "engine/report/channel.h"
#include "engine/report/compilers.h"
#include "tests/report/example_report.h"
#include "tests/window/made_reports.h"

#include <algorithm>
#include <iostream>
#include <unistd.h>

namespace fuselens {
namespace {

void readScript(const Channel& channel, const std::string& path, bool isAllowed) {
    const std::string text = readFile(path);
    const std::string cue = text.substr(0, text.find('\n'));
    std::cout << "printed by the script\n" << std::flush;
    channel.send(ScriptFound{text});
    channel.send(Progress{"read", 4});
    if (cue == "# hang")
        pause();
    if (cue == "# abort")
        std::abort();
    while (cue == "# chatter")
        std::cout << "more output\n";
    if (cue == "# error")
        return channel.send(Failure{ErrorKind::BadInput, "unknown op <b>frobnicate</b>", 5});
    if (cue.starts_with("# read ") && !isAllowed)
        return channel.send(Failure{ErrorKind::BadInput, "PermissionError", 5, false, cue.substr(cue.find('/'))});
    channel.send(CaseFound{{.definition = {"chain"}, .notes = {cue}}});
    if (cue == "# twice")
        channel.send(CaseFound{{.definition = {"second"}, .notes = {"# short"}}});
    channel.send(Done{});
}

void answer(const Channel& channel, const Request& request) {
    const std::string cue = request.source.notes.empty() ? "" : request.source.notes.front();
    Partial partial = {chainReport({.segments = cue == "# short" ? 1 : 3}).fusions.front(),
                       {{"arch", request.arch.empty() ? "sm_90" : request.arch}}};
    FusionReport& fusion = partial.fusion;
    fusion.name = request.source.definition.name;
    fusion.source = request.source;
    if (const std::string takes = "# takes "; cue.starts_with(takes))
        addEstimates(fusion, std::stod(cue.substr(takes.size())));
    for (SegmentReport& segment : fusion.segments)
        if (!request.compile)
            segment.kernels.front().registers.reset();
    if (request.onlyPeers)
        fusion.others["nvfuser"].segments = {otherSegment("pretend")};
    if (std::ranges::count(request.against, "compile") > 0)
        fusion.others["inductor"].segments = {otherSegment("planned")};
    if (request.listings)
        for (SegmentReport& segment : fusion.segments)
            segment.kernels.front().ptx = "ld.global.f32 %f1, [%rd1];\n";
    channel.send(partial);
    if (request.action != Request::Action::Inspect) {
        addCheck(fusion, Verdict::Rounding, request.onCpu ? "interpreter" : "kernels");
        channel.send(partial);
    }
    if (request.action == Request::Action::Profile) {
        channel.send(Progress{"time"});
        if (cue == "# hang while timing")
            pause();
        addTimings(fusion);
        for (ActivityTiming& launch : fusion.timings.at("fuselens").activities)
            if (request.counters)
                launch.counters = {{"dram__throughput.avg.pct_of_peak_sustained_elapsed", 87}};
        partial.environment["device"] = "Pretend GPU";
        channel.send(partial);
    }
    channel.send(Done{});
}

} // namespace
} // namespace fuselens

int main(int argc, char** argv) {
    fuselens::Channel channel;
    if (argc > 3 && std::string_view(argv[2]) == "read")
        fuselens::readScript(channel, argv[3], std::count(argv, argv + argc, std::string_view("--allow-read")) > 0);
    else
        while (const auto request = channel.receiveRequest())
            fuselens::answer(channel, *request);
}
