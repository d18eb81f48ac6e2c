// A stack of its own for a function that can pause. Fibers are resumed from the main stack only, one at a time.
#pragma once

#ifndef __x86_64__
#include <ucontext.h>
#endif

namespace fuselens::emulator {

class Fiber {
public:
    /// `body` starts on the first resume() and must never return. The stack lasts as long as the process.
    explicit Fiber(void (*body)());
    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;

    void resume();
    /// From inside the fiber: returns from resume().
    void pause();

private:
#ifdef __x86_64__
    using Context = void*; ///< The stack pointer.
#else
    using Context = ucontext_t;
#endif
    Context m_own{};
    Context m_caller{};
};

} // namespace fuselens::emulator
