// Everything that is open in the window, and the work that can be done on it. It has no widgets. Nothing here blocks or
// throws: results and errors come back as signals.
#pragma once

#include "app/diff/report_diff.h"
#include "app/job/report_files.h"
#include "app/window/archive.h"
#include "app/window/document.h"
#include "app/window/file_watch.h"
#include "app/window/job_queue.h"
#include "app/window/settings.h"
#include "engine/platform/files.h"

#include <list>

namespace fuselens {

struct Surroundings {
    Installation installation;
    QString database;
    bool hasGpu = false;
    QString whyNoConfinement; ///< This is empty where scripts can be confined.
};

/// What one run does besides what the settings say.
struct RunExtras {
    bool tunes = false;    ///< A profile first searches for faster schedules and cuts.
    bool counters = false; ///< A profile also reads the hardware counters.
    std::string peer;      ///< This compiler takes part too. It is a word of `--against`.
};

class Workspace final : public QObject {
    Q_OBJECT

public:
    Workspace(Surroundings surroundings, Settings settings);

    /// Opens a script, a folder of scripts, a Report file or a database.
    void open(const QString& path);
    /// Opens a script or a Report that was pasted.
    void openText(const QString& text);
    /// Opens all of the case's run. If it `isChosen`, the window shows that case, and otherwise the worst.
    void openStoredRun(const StoredCase& stored, bool isChosen = true);
    /// Opens the Report of an original and its what-if, and shows the what-if.
    void addWhatIf(const std::shared_ptr<const Report>& report);
    void choose(int documentId, int fusion);
    /// Records the user's yes to `consentWanted`. It holds while the Document stays open.
    void runUnconfined(int documentId, Request::Action action);
    /// Records the user's yes to `readingWanted`, which holds likewise.
    void allowReading(int documentId, const QString& path, Request::Action action);

    // These act on the whole group of the current Document.
    void close();
    void reload();
    void runAll(Request::Action action);
    /// Writes the Report, or for several scripts a line for each, as `--json` does.
    void saveReport(const QString& path);

    // These act on the current Document.
    void run(Request::Action action, const RunExtras& extras = {});
    /// Adds PTX and SASS to the current fusion. `onEnd` is told why, should any still be missing.
    void fetchListings(const std::function<void(const QString& reason)>& onEnd);
    /// The other Document is "before".
    void compareWith(const Document& other);

    void cancel() { m_jobs.cancelAll(); }
    void setSettings(const Settings& settings);

    const std::list<Document>& documents() const { return m_documents; }
    /// Returns null while nothing is open.
    const Document* current() const;
    std::vector<const Document*> groupOf(const Document& document) const;
    /// Returns the id of the current Report in the Archive's database, or -1 if it is not there.
    qint64 currentStoredId() const;
    const Settings& settings() const { return m_settings; }
    const Surroundings& surroundings() const { return m_surroundings; }
    bool hasGpu() const { return m_surroundings.hasGpu || !m_settings.remote.isEmpty(); }
    /// Makes a Job with the user's settings, but with no script yet.
    Job makeJob(Request::Action action) const;
    Archive& archive() { return m_archive; }
    JobQueue& jobs() { return m_jobs; }
    bool isBusy() const { return m_jobs.isBusy() || m_archive.isBusy() || m_files.isBusy(); }

Q_SIGNALS:
    /// A Document, or the choice of the current one, has changed.
    void changed();
    void outputChanged();
    void fileOpened(const QString& path);
    void jobCancelled();
    /// The user asked for a profile, and there is no GPU.
    void gpuMissed();
    /// A script was not run, because it cannot be confined.
    void consentWanted(const fuselens::Document& document, fuselens::Request::Action action);
    /// A script stopped, because it was not allowed to read that file or folder.
    void readingWanted(const fuselens::Document& document, const QString& path, fuselens::Request::Action action);
    /// A Report was saved without its real tensor values.
    void valuesReplaced();
    void compared(const fuselens::ReportDiff& diff, const QString& beforeTitle, const QString& afterTitle);
    /// Work that belongs to no Document has failed.
    void failed(const QString& message);

private:
    Document* find(int id);
    Document& add(Document::Source source, const QString& path, const QString& title);
    void openFile(const QString& path, Document::Source source);
    void load(Document& document);
    /// Gives each Report of a file a Document of its own.
    void showReports(int documentId, const std::vector<NamedReport>& reports, const std::vector<JobFailure>& failures);
    void store(int documentId, const std::shared_ptr<const Report>& report);
    std::vector<Document*> membersOf(int group);
    /// Returns the Documents to run. A record stays as it is, and a new Document stands for it.
    std::vector<Document*> runnable(const std::vector<Document*>& documents);
    /// Returns false, and says why, if a profile is wanted and there is no GPU.
    bool canRun(Request::Action action);
    /// Returns true if the script cannot be confined, and so the user has been asked.
    bool asksConsent(Document& document, Request::Action action);
    /// Stops the Document's last job, and marks it as waiting for this one. The Order has no `onEnd` yet.
    JobQueue::Order orderFor(Document& document, Request::Action action);
    /// Returns null if the Document was closed, or a later job has replaced the one that `stop` belongs to.
    Document* ownerOf(int documentId, const std::stop_source& stop);
    void start(Document& document, Request::Action action, const RunExtras& extras = {});
    /// Takes a job's result into the Document, with no signal. Returns true if there are times to store.
    bool record(Document& document, Request::Action action, JobResult& result);
    void finish(Document& document, Request::Action action, JobResult& result);

    // These are in workspace_groups.cpp.
    void openFolder(const QString& folder, const std::vector<ScriptFile>& scripts);
    void startAll(const std::vector<Document*>& documents, Request::Action action);
    void storeAll(const std::vector<int>& documentIds);
    void compileIfNeeded();

    Surroundings m_surroundings;
    Settings m_settings;
    std::list<Document> m_documents;
    int m_currentId = 0;
    int m_lastId = 0;
    std::optional<ScratchFolder> m_pastes;
    int m_pasteCount = 0;
    std::stop_source m_compiling; ///< This stops the compile of a script that the user has since moved on from.
    FileWatch m_watcher;
    Archive m_archive;
    Worker m_files;
    JobQueue m_jobs;
};

} // namespace fuselens
