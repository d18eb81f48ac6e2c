#include "app/window/workspace.h"

#include "app/job/model_work.h"
#include "app/system/files.h"
#include "engine/confinement/confinement.h"
#include "views/model/text.h"

#include <QDir>

#include <algorithm>
#include <set>

namespace fuselens {
namespace {

using Action = Request::Action;
using Source = Document::Source;

constexpr qsizetype keptOutput = 32 << 10;

bool isTimed(const Report& report) {
    return std::ranges::any_of(report.fusions, [](const FusionReport& fusion) { return !fusion.timings.empty(); });
}

} // namespace

Workspace::Workspace(Surroundings surroundings, Settings settings)
    : m_surroundings(std::move(surroundings)), m_settings(std::move(settings)), m_archive(m_surroundings.database) {
    connect(&m_archive, &Archive::failed, this, &Workspace::failed);
    connect(&m_files, &Worker::failed, this, &Workspace::failed);
    connect(&m_jobs, &JobQueue::failed, this, &Workspace::failed);
    connect(&m_watcher, &FileWatch::changed, this, [this](const QString& path) {
        // Loading one Document of a file of Reports loads the others too.
        std::set<int> groups;
        for (Document& document : m_documents)
            if (m_settings.reloadOnChange && document.path == path && groups.insert(document.group).second)
                load(document);
    });
}

Document* Workspace::find(int id) {
    const auto found = std::ranges::find(m_documents, id, &Document::id);
    return found == m_documents.end() ? nullptr : &*found;
}

const Document* Workspace::current() const {
    const auto found = std::ranges::find(m_documents, m_currentId, &Document::id);
    return found == m_documents.end() ? nullptr : &*found;
}

qint64 Workspace::currentStoredId() const {
    const Document* const document = current();
    return document && document->stored.database == m_archive.path() ? document->stored.id : -1;
}

Document& Workspace::add(Source source, const QString& path, const QString& title) {
    m_currentId = ++m_lastId;
    return m_documents.emplace_back(Document{.id = m_currentId,
                                             .source = source,
                                             .path = path,
                                             .title = title,
                                             .group = m_currentId,
                                             .groupTitle = title,
                                             .access = m_settings.access});
}

void Workspace::open(const QString& path) {
    const QString whole = QDir::cleanPath(QFileInfo(path).absoluteFilePath());
    m_files.run([this, whole]() -> Worker::Continuation {
        if (QFileInfo(whole).isDir())
            return [this, whole, scripts = findScripts({whole.toStdString()})] { openFolder(whole, scripts); };
        const FileKind kind = kindOfFile(whole.toStdString());
        return [this, whole, kind] {
            if (!m_pastes || !whole.startsWith(qt(m_pastes->path())))
                Q_EMIT fileOpened(whole);
            if (kind != FileKind::Database)
                return openFile(whole, kind == FileKind::Script ? Source::Script : Source::ReportFile);
            m_archive.open(whole, [this, whole] {
                if (m_archive.recent().empty())
                    return Q_EMIT failed(whole + ": the database holds no runs yet");
                openStoredRun(m_archive.recent().front(), false);
            });
        };
    });
}

void Workspace::openFile(const QString& path, Source source) {
    const auto open = std::ranges::find_if(m_documents, [&](const Document& document) {
        return document.source == source && document.path == path && document.folder.isEmpty();
    });
    if (open != m_documents.end())
        choose(open->id, open->fusion);
    else
        load(add(source, path, QFileInfo(path).fileName()));
}

void Workspace::openText(const QString& text) {
    const bool isReport = text.trimmed().startsWith('{') && !text.contains("\"cell_type\": ");
    // A script is run when it is opened, and a stray paste should run nothing.
    if (!isReport && !text.contains("FusionDefinition") && !text.contains("fd."))
        return Q_EMIT failed("The pasted text is neither a Report nor a script that uses a FusionDefinition.");
    try {
        if (!m_pastes)
            m_pastes.emplace();
    } catch (const Error& error) {
        return Q_EMIT failed("The pasted text could not be kept: " + qt(error.what()));
    }
    const QString path = qt(m_pastes->file("pasted-" + std::to_string(++m_pasteCount) + (isReport ? ".json" : ".py")));
    m_files.run([this, path, text]() -> Worker::Continuation {
        writeFile(path.toStdString(), text.toStdString());
        return [this, path] { open(path); };
    });
}

void Workspace::addWhatIf(const std::shared_ptr<const Report>& report) {
    Document& document = add(Source::Rerun, {}, QFileInfo(qt(report->scriptPath)).fileName() + ", what-if");
    document.report = report;
    choose(document.id, 1);
}

void Workspace::store(int id, const std::shared_ptr<const Report>& report) {
    m_archive.save(report, [this, id, report](qint64 storedId) {
        if (Document* saved = find(id); saved && saved->report == report)
            saved->stored = {m_archive.path(), storedId};
    });
}

void Workspace::choose(int documentId, int fusion) {
    if (Document* document = find(documentId)) {
        m_currentId = documentId;
        document->fusion = fusion;
        document->isChosen = true;
        compileIfNeeded();
        Q_EMIT changed();
    }
}

void Workspace::load(Document& document) {
    if (document.source != Source::Script && document.source != Source::ReportFile)
        return;
    m_watcher.watch(document.path);
    if (document.source == Source::Script)
        return start(document, Action::Inspect);
    document.isWaiting = true;
    Q_EMIT changed();
    m_files.run([this, id = document.id, path = document.path]() -> Worker::Continuation {
        std::vector<NamedReport> reports;
        std::vector<JobFailure> failures;
        try {
            reports = readReports(path.toStdString());
        } catch (const Error& error) {
            failures.push_back({error.kind(), error.what(), error.line()});
        }
        return [this, id, reports = std::move(reports), failures] { showReports(id, reports, failures); };
    });
}

void Workspace::showReports(int documentId, const std::vector<NamedReport>& reports,
                            const std::vector<JobFailure>& failures) {
    Document* const loaded = find(documentId);
    if (!loaded)
        return;
    if (loaded->part.empty() && reports.size() > 1) {
        const int currentId = m_currentId;
        for (const NamedReport& named : reports) {
            Document& document = loaded->part.empty() ? *loaded : add(Source::ReportFile, loaded->path, {});
            document.part = named.name;
            document.title = qt(named.name);
            document.group = loaded->group;
            document.groupTitle = loaded->groupTitle;
        }
        m_currentId = currentId;
    }
    for (Document& document : m_documents) {
        if (document.source != Source::ReportFile || document.path != loaded->path)
            continue;
        const auto named =
            document.part.empty() ? reports.begin() : std::ranges::find(reports, document.part, &NamedReport::name);
        document.isWaiting = false;
        document.failures = failures;
        if (named != reports.end())
            document.report = named->report;
        else if (failures.empty())
            document.failures = {{ErrorKind::BadInput, "the file no longer holds a Report of this script"}};
    }
    Q_EMIT changed();
}

std::vector<Document*> Workspace::runnable(const std::vector<Document*>& documents) {
    const Source source = documents.front()->source;
    if (source != Source::ReportFile && source != Source::StoredRun)
        return documents;
    std::vector<Document*> added;
    for (const Document* record : documents) {
        Document& document = add(Source::Rerun, {}, record->title + (documents.size() > 1 ? "" : ", run again"));
        if (documents.size() > 1) {
            document.group = added.empty() ? document.group : added.front()->group;
            document.groupTitle = record->groupTitle + ", run again";
        }
        // It starts as the record's Cases alone, so that nothing recorded elsewhere can pass for a result from here.
        Report cases = {.scriptPath = record->report->scriptPath,
                        .scriptText = record->report->scriptText,
                        .model = withoutTimes(record->report->model)};
        for (const FusionReport& fusion : record->report->fusions)
            cases.fusions.push_back({.name = fusion.name, .source = fusion.source});
        document.report = std::make_shared<Report>(std::move(cases));
        document.fusion = record->fusion;
        document.isChosen = documents.size() == 1;
        added.push_back(&document);
    }
    return added;
}

bool Workspace::canRun(Action action) {
    const bool lacksGpu = action == Action::Profile && !hasGpu();
    if (lacksGpu)
        Q_EMIT gpuMissed();
    return !lacksGpu && current();
}

void Workspace::run(Action action, const RunExtras& extras) {
    if (canRun(action))
        start(*runnable({find(m_currentId)}).front(), action, extras);
}

Job Workspace::makeJob(Action action) const {
    Job job = {.hosts = {m_surroundings.installation, m_settings.python.toStdString(), m_settings.remote.toStdString()},
               .timeoutSeconds = m_settings.timeoutSeconds,
               .access = m_settings.access};
    for (const QString& shape : m_settings.shapes)
        job.shapes.push_back(shape.toStdString());
    job.request.action = action;
    job.request.useCache = m_settings.useCache;
    job.request.onCpu = action == Action::Check && !hasGpu();
    // Kernels that are to run must be made for the GPU at hand.
    if (action == Action::Inspect || job.request.onCpu)
        job.request.arch = m_settings.arch.toStdString();
    if (action == Action::Profile && m_settings.againstEager)
        job.request.against.emplace_back("eager");
    if (action == Action::Profile && m_settings.againstCompile)
        job.request.against.emplace_back("compile");
    if (action == Action::Profile && m_settings.againstNvfuser)
        job.request.against.emplace_back("nvfuser");
    return job;
}

void Workspace::runUnconfined(int documentId, Action action) {
    Document* const document = find(documentId);
    if (!document)
        return;
    const std::vector<Document*> group = membersOf(document->group);
    for (Document* member : group)
        member->access.isTrusted = true;
    if (group.size() > 1)
        startAll(group, action);
    else
        start(*document, action);
}

void Workspace::allowReading(int documentId, const QString& path, Action action) {
    if (Document* document = find(documentId)) {
        document->access.paths.push_back(path.toStdString());
        start(*document, action);
    }
}

bool Workspace::asksConsent(Document& document, Action action) {
    if (document.source != Source::Script || m_surroundings.whyNoConfinement.isEmpty() || document.access.isTrusted ||
        isSample(document.path.toStdString(), m_surroundings.installation))
        return false;
    document.failures = {{ErrorKind::Missing, describeUnconfined(m_surroundings.whyNoConfinement.toStdString())}};
    Q_EMIT changed();
    Q_EMIT consentWanted(document, action);
    return true;
}

Document* Workspace::ownerOf(int documentId, const std::stop_source& stop) {
    Document* const owner = find(documentId);
    return owner && owner->stop == stop ? owner : nullptr;
}

JobQueue::Order Workspace::orderFor(Document& document, Action action) {
    std::exchange(document.stop, {}).request_stop();
    document.isWaiting = true;
    document.isUncompiled = false;
    document.failures.clear();
    document.output.clear();
    if (const auto reason = whyNoReadLimits(); reason && document.source == Source::Script)
        document.output = qt("Warning: a hostile script could read your files, since " + *reason + ".\n");
    JobQueue::Order order = {makeJob(action), document.source == Source::Script ? nullptr : document.report,
                             document.stop};
    order.job.script = document.path.toStdString();
    order.job.access = document.access;
    order.onOutput = [this, id = document.id, stop = document.stop](const QString& text) {
        if (Document* const owner = ownerOf(id, stop)) {
            owner->output = (owner->output + text).right(keptOutput);
            Q_EMIT outputChanged();
        }
    };
    return order;
}

void Workspace::start(Document& document, Action action, const RunExtras& extras) {
    if (asksConsent(document, action))
        return;
    JobQueue::Order order = orderFor(document, action);
    order.job.request.tune = extras.tunes;
    order.job.request.counters = extras.counters;
    if (std::vector<std::string>& peers = order.job.request.against;
        !extras.peer.empty() && std::ranges::count(peers, extras.peer) == 0)
        peers.push_back(extras.peer);
    order.onReport = [this, id = document.id, stop = document.stop](const std::shared_ptr<const Report>& report) {
        if (Document* const owner = ownerOf(id, stop); owner && losesNothing(*report, *owner->report)) {
            owner->report = report;
            Q_EMIT changed();
        }
    };
    order.onEnd = [this, action, id = document.id, stop = document.stop](JobResult& result) {
        if (Document* const owner = ownerOf(id, stop))
            finish(*owner, action, result);
    };
    m_jobs.submit(order);
    Q_EMIT changed();
}

bool Workspace::record(Document& document, Action action, JobResult& result) {
    const auto report = std::make_shared<const Report>(std::move(result.report));
    // An error's line is a line of the new text, so a failed job's script must be the one on show.
    const bool isEdited = !report->scriptText.empty() && report->scriptText != document.report->scriptText;
    const bool hasNewTimes = action == Action::Profile && !result.cancelled && isTimed(*report);
    if (hasNewTimes || losesNothing(*report, *document.report) ||
        (!result.cancelled && (result.failures.empty() || isEdited))) {
        document.report = report;
        document.stored = {};
    }
    document.failures = std::move(result.failures);
    document.isWaiting = false;
    if (!document.failures.empty() && !document.failureOf(document.fusion))
        document.fusion = document.failures.front().fusion.value_or(0);
    return hasNewTimes;
}

void Workspace::finish(Document& document, Action action, JobResult& result) {
    if (record(document, action, result))
        store(document.id, document.report);
    Q_EMIT changed();
    if (result.cancelled)
        Q_EMIT jobCancelled();
    // The script names the path, so the question shows where its links lead.
    const QString refused = QFileInfo(qt(result.refusedPath)).canonicalFilePath();
    if (!refused.isEmpty() && std::ranges::count(document.access.paths, refused.toStdString()) == 0)
        Q_EMIT readingWanted(document, refused, action);
}

void Workspace::fetchListings(const std::function<void(const QString&)>& onEnd) {
    const Document* document = current();
    if (!document || document->fusion >= document->report->fusions.size())
        return;
    const std::shared_ptr<const Report> report = document->report;
    const FusionReport& fusion = report->fusions[document->fusion];
    JobQueue::Order order = {
        makeJob(Action::Inspect),
        std::make_shared<Report>(Report{.fusions = {{.name = fusion.name, .source = fusion.source}}})};
    order.job.request.listings = true;
    order.job.request.useTuning = fusion.source.tuning.has_value();
    if (const auto arch = report->environment.find("arch"); arch != report->environment.end())
        order.job.request.arch = arch->second;
    order.job.request.preciseMath = factOf(report->environment, "math") == "precise";
    order.onEnd = [this, onEnd, id = document->id](JobResult& result) {
        if (result.cancelled || !result.failures.empty())
            return onEnd(result.cancelled ? "Cancelled." : qt(result.failures.front().message));
        if (Document* owner = find(id)) {
            owner->report = std::make_shared<Report>(withListings(*owner->report, result.report));
            Q_EMIT changed();
        }
        onEnd("This machine plans a different kernel from the one that was recorded.");
    };
    m_jobs.submit(order);
}

void Workspace::compareWith(const Document& other) {
    if (const Document* document = current())
        m_files.run([this, before = other, after = *document]() -> Worker::Continuation {
            return [this, before, after, diff = diffReports(*before.report, *after.report)] {
                Q_EMIT compared(diff, before.title, after.title);
            };
        });
}

void Workspace::setSettings(const Settings& settings) {
    const Settings before = std::exchange(m_settings, settings);
    if (before.arch == settings.arch && before.python == settings.python && before.remote == settings.remote)
        return;
    std::set<int> folders;
    for (Document& document : m_documents)
        if (document.source == Source::Script && document.folder.isEmpty())
            load(document);
        else if (document.source == Source::Script && folders.insert(document.group).second)
            startAll(membersOf(document.group), Action::Inspect);
}

} // namespace fuselens
