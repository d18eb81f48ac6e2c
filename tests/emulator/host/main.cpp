// The emulator's host process. It is linked with the sanitizers' run-time libraries, which the kernels that it loads
// use, but is not instrumented itself. See protocol.h.
#include "tests/emulator/host/grid.h"
#include "tests/emulator/host/sanitizer.h"

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <string>
#include <sys/prctl.h>
#include <unistd.h>
#include <vector>

namespace fuselens::emulator {
namespace {

void receive(void* data, uint64_t bytes) {
    if (!receiveAll(STDIN_FILENO, data, bytes))
        std::_Exit(0);
}

void answer(uint64_t value) {
    sendAll(STDIN_FILENO, &value, sizeof value);
}

void* checked(uint64_t address, uint64_t bytes) {
    void* memory = reinterpret_cast<void*>(address);
    if (__asan_region_is_poisoned(memory, bytes))
        fail("A copy or a fill is out of bounds");
    return memory;
}

void load(const Command& command) {
    std::string path(command.bytes, '\0');
    receive(path.data(), path.size());
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (!library)
        fail(dlerror());
    answer(reinterpret_cast<uint64_t>(dlsym(library, "emulatedKernels")));
}

void launch(const Command& command) {
    Launch configuration;
    receive(&configuration, sizeof configuration);
    std::vector<unsigned long long> parameters(command.bytes / sizeof(unsigned long long));
    receive(parameters.data(), command.bytes);
    runGrid(reinterpret_cast<const EmulatedKernel*>(command.address)[command.value], configuration, parameters);
}

void obey(const Command& command) {
    using enum Command::Action;
    const auto [action, address, bytes, value] = command;
    switch (action) {
    case Allocate: answer(reinterpret_cast<uint64_t>(allocatePoisoned(bytes, 256))); break;
    case Release: std::free(reinterpret_cast<void*>(address)); break;
    case Upload: receive(checked(address, bytes), bytes); break;
    case Download: sendAll(STDIN_FILENO, checked(address, bytes), bytes); break;
    case Copy: std::memcpy(checked(address, bytes), checked(value, bytes), bytes); break;
    case Fill: std::memset(checked(address, bytes), static_cast<int>(value), bytes); break;
    case Load: load(command); break;
    case Launch: launch(command); break;
    case Synchronize: answer(0); break;
    }
}

} // namespace
} // namespace fuselens::emulator

// The sanitizers call these.
extern "C" {

const char* __asan_default_options() {
    // Wide red zones catch an index that is a whole row out. Allocation stacks would only ever show this file.
    return "detect_leaks=0:redzone=2048:quarantine_size_mb=16:malloc_context_size=0:print_legend=0:handle_sigill=1";
}

const char* __ubsan_default_options() {
    return "print_stacktrace=1";
}

void __asan_on_error() {
    fuselens::emulator::printRunningThread();
}

void __ubsan_on_report() {
    fuselens::emulator::printRunningThread();
}
}

int main() {
    // A kernel in an endless loop must not outlive the test that was killed for it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (true) {
        fuselens::emulator::Command command;
        fuselens::emulator::receive(&command, sizeof command);
        fuselens::emulator::obey(command);
    }
}
