// The two standard streams, shared by threads: results go to standard output, and all else to standard error, where a
// terminal also keeps one status line at the bottom.
#pragma once

#include "app/text/page.h"

#include <mutex>

namespace fuselens {

class Console {
public:
    ~Console() { setStatus(""); }

    Page resultPage() const { return Page(m_results); }
    /// The text is flushed at once. Throws Error(Internal) when standard output cannot take it.
    void result(std::string_view text);

    /// Passes on what a script printed. A terminal gets it without its control characters.
    void relay(std::string_view bytes);
    void remark(std::string_view sentence, Ink ink = Ink::Plain);
    /// An empty status removes the line. Only a terminal shows it.
    void setStatus(const std::string& status);
    bool showsStatus() const { return m_messages.isTerminal; }

private:
    /// Returns false if the stream failed.
    bool write(std::FILE* stream, std::string_view text);

    const Medium m_results = Medium::of(stdout);
    const Medium m_messages = Medium::of(stderr);
    std::mutex m_mutex;
    std::string m_status;
    bool m_statusShown = false;
    bool m_midLine = false; ///< A script's output has stopped short of a newline.
};

/// "███████░░░░░░░░░░░░░ 12/34"
std::string progressBar(size_t done, size_t total);

} // namespace fuselens
