#include "tests/emulator/host/fiber.h"

#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>

namespace fuselens::emulator {
namespace {

/// Unoptimised kernels give every variable a slot of its own. Only the pages that are touched cost anything.
constexpr size_t stackBytes = 1 << 20;
constexpr size_t guardBytes = 1 << 16;

char* newStack() {
    void* stack = mmap(nullptr, stackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, guardBytes, PROT_NONE) != 0) {
        std::perror("cannot allocate a fiber's stack");
        std::_Exit(1);
    }
    return static_cast<char*>(stack);
}

} // namespace

#ifdef __x86_64__

// swapcontext makes a system call for the signal mask, which would be most of the cost of a shuffle.
extern "C" void switchStacks(void** save, void* next);
asm(R"(
    .pushsection .text
switchStacks:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

Fiber::Fiber(void (*body)()) {
    // Stacks that all began at one offset in a page would compete for the same few cache sets.
    static size_t stagger = 0;
    stagger = (stagger + 320) % 4096;
    auto* top = reinterpret_cast<void**>(newStack() + stackBytes - stagger);
    // From the top: a null return address, which ends backtraces; the body; and six registers for switchStacks to pop.
    top[-2] = reinterpret_cast<void*>(body);
    m_own = static_cast<void*>(top - 8);
}

void Fiber::resume() {
    switchStacks(&m_caller, m_own);
}

void Fiber::pause() {
    switchStacks(&m_own, m_caller);
}

#else

Fiber::Fiber(void (*body)()) {
    getcontext(&m_own);
    m_own.uc_stack.ss_sp = newStack() + guardBytes;
    m_own.uc_stack.ss_size = stackBytes - guardBytes;
    makecontext(&m_own, body, 0);
}

void Fiber::resume() {
    swapcontext(&m_caller, &m_own);
}

void Fiber::pause() {
    swapcontext(&m_own, &m_caller);
}

#endif

} // namespace fuselens::emulator
