#include "app/terminal/console.h"

#include "app/text/escape.h"
#include "engine/platform/error.h"
#include "engine/report/encoding.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

namespace fuselens {

void Console::result(std::string_view text) {
    const std::scoped_lock lock(m_mutex);
    if (!write(stdout, text))
        throw Error(ErrorKind::Internal, fmt::format("cannot write to standard output: {}", std::strerror(errno)));
}

void Console::relay(std::string_view bytes) {
    const std::scoped_lock lock(m_mutex);
    if (bytes.empty())
        return;
    m_midLine = !bytes.ends_with('\n');
    write(stderr, m_messages.isTerminal ? forTerminal(bytes) : std::string(bytes));
}

void Console::remark(std::string_view sentence, Ink ink) {
    const std::scoped_lock lock(m_mutex);
    Page page(m_messages);
    if (std::exchange(m_midLine, false))
        page.blank();
    page.paragraph(0, sentence, ink);
    write(stderr, page.text());
}

void Console::setStatus(const std::string& status) {
    const std::scoped_lock lock(m_mutex);
    if (!showsStatus())
        return;
    m_status = clipped(forOneLine(status), m_messages.columns - 1);
    write(stderr, "");
}

bool Console::write(std::FILE* stream, std::string_view text) {
    if (m_statusShown)
        std::fputs("\r\x1b[K", stderr);
    const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
    m_statusShown = written && !m_status.empty() && !m_midLine;
    if (m_statusShown)
        std::fputs(m_status.c_str(), stderr);
    return written;
}

std::string progressBar(size_t done, size_t total) {
    constexpr size_t cells = 20;
    std::string bar;
    for (size_t cell = 0; cell < cells; ++cell)
        bar += (cell + 1) * total <= done * cells ? "█" : "░";
    return fmt::format("{} {}/{}", bar, done, total);
}

} // namespace fuselens
