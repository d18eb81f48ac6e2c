// The Workspace's work on several scripts as one: a folder, a file of Reports, or a stored run.
#include "app/job/sharing.h"
#include "app/system/output_files.h"
#include "app/window/workspace.h"
#include "engine/report/json.h"
#include "engine/report/sentences.h"
#include "views/model/text.h"

#include <QFileInfo>

#include <algorithm>
#include <set>

namespace fuselens {

std::vector<Document*> Workspace::membersOf(int group) {
    std::vector<Document*> members;
    for (Document& document : m_documents)
        if (document.group == group)
            members.push_back(&document);
    return members;
}

std::vector<const Document*> Workspace::groupOf(const Document& document) const {
    std::vector<const Document*> members;
    for (const Document& each : m_documents)
        if (each.group == document.group)
            members.push_back(&each);
    return members;
}

/// A folder that is open already loses the scripts that have gone, gains the new ones, and is read again.
void Workspace::openFolder(const QString& folder, const std::vector<ScriptFile>& scripts) {
    if (scripts.empty())
        return Q_EMIT failed(folder + ": it holds no *.py files");
    Q_EMIT fileOpened(folder);
    const int lastCurrent = m_currentId;
    std::map<QString, Document*> known;
    for (Document& document : m_documents)
        if (document.folder == folder)
            known[document.path] = &document;
    const int group = known.empty() ? m_lastId + 1 : known.begin()->second->group;
    std::vector<Document*> members;
    for (const ScriptFile& script : scripts) {
        const QString path = qt(script.path.native());
        const auto found = known.extract(path);
        Document& document = found ? *found.mapped() : add(Document::Source::Script, path, qt(script.name));
        document.group = group;
        document.groupTitle = QFileInfo(folder).fileName();
        document.folder = folder;
        m_watcher.watch(path);
        members.push_back(&document);
    }
    for (const auto& [path, gone] : known) {
        gone->stop.request_stop();
        m_documents.remove_if([id = gone->id](const Document& document) { return document.id == id; });
    }
    m_currentId = std::ranges::count(members, lastCurrent, &Document::id) > 0 ? lastCurrent : members.front()->id;
    startAll(members, Request::Action::Inspect);
}

void Workspace::openStoredRun(const StoredCase& stored, bool isChosen) {
    const int fusion = stored.record.position.value_or(0);
    for (const Document& document : m_documents)
        if (document.source == Document::Source::StoredRun &&
            document.stored == StoredAt{m_archive.path(), stored.report})
            return choose(document.id, isChosen ? fusion : document.fusion);
    m_archive.loadRun(stored.run, [this, stored, fusion, isChosen](const std::vector<StoredReport>& reports) {
        const QString run = QString("run %1").arg(stored.run);
        const int group = m_lastId + 1;
        int wanted = group;
        for (const StoredReport& each : reports) {
            Document& document =
                add(Document::Source::StoredRun, m_archive.path(),
                    reports.size() > 1 ? qt(each.name) : QFileInfo(qt(each.name)).fileName() + ", " + run);
            document.group = group;
            document.groupTitle = reports.size() > 1 ? run : document.title;
            document.stored = {m_archive.path(), each.id};
            document.report = each.report;
            wanted = each.id == stored.report ? document.id : wanted;
        }
        if (isChosen)
            choose(wanted, fusion);
        else
            Q_EMIT changed();
    });
}

void Workspace::close() {
    if (!current())
        return;
    const int group = current()->group;
    std::set<QString> paths;
    for (Document* document : membersOf(group)) {
        document->stop.request_stop();
        paths.insert(document->path);
    }
    m_documents.remove_if([&](const Document& document) { return document.group == group; });
    for (const Document& document : m_documents)
        paths.erase(document.path);
    for (const QString& path : paths)
        m_watcher.forget(path);
    m_currentId = m_documents.empty() ? 0 : m_documents.back().id;
    Q_EMIT changed();
}

void Workspace::reload() {
    m_archive.refresh();
    if (Document* document = find(m_currentId); document && document->folder.isEmpty())
        load(*document);
    else if (document)
        open(document->folder);
}

void Workspace::runAll(Request::Action action) {
    if (canRun(action))
        startAll(runnable(membersOf(current()->group)), action);
}

void Workspace::startAll(const std::vector<Document*>& documents, Request::Action action) {
    for (Document* document : documents)
        if (asksConsent(*document, action))
            return;
    struct Outcomes {
        std::vector<int> timed;
        bool wasCancelled = false;
    };
    const auto outcomes = std::make_shared<Outcomes>();
    std::vector<JobQueue::Order> orders;
    for (Document* document : documents) {
        JobQueue::Order& order = orders.emplace_back(orderFor(*document, action));
        document->isUncompiled = action == Request::Action::Inspect;
        order.job.request.compile = !document->isUncompiled;
        order.onEnd = [this, action, outcomes, id = document->id, stop = document->stop](JobResult& result) {
            Document* const owner = ownerOf(id, stop);
            if (owner && record(*owner, action, result))
                outcomes->timed.push_back(id);
            outcomes->wasCancelled = outcomes->wasCancelled || (owner && result.cancelled);
        };
    }
    m_jobs.submitAll(std::move(orders), [this, outcomes](bool isLast) {
        if (isLast) {
            storeAll(outcomes->timed);
            compileIfNeeded();
        }
        Q_EMIT changed();
        if (isLast && outcomes->wasCancelled)
            Q_EMIT jobCancelled();
    });
    Q_EMIT changed();
}

void Workspace::storeAll(const std::vector<int>& documentIds) {
    std::vector<StoredReport> reports;
    for (const int id : documentIds)
        if (const Document* document = find(id))
            reports.push_back({{document->title.toStdString(), document->report}});
    if (reports.empty())
        return;
    m_archive.saveRun(std::move(reports), [this](const std::vector<StoredReport>& saved) {
        for (const StoredReport& each : saved)
            if (const auto owner = std::ranges::find(m_documents, each.report, &Document::report);
                owner != m_documents.end())
                owner->stored = {m_archive.path(), each.id};
    });
}

/// Registers, spills and occupancy come from compiling. The user did not ask for that, so it never shows as waiting.
void Workspace::compileIfNeeded() {
    Document* const document = find(m_currentId);
    if (!document || !document->isChosen || !document->isUncompiled || document->isWaiting ||
        !document->failures.empty() || document->report->fusions.empty())
        return;
    std::exchange(m_compiling, {}).request_stop();
    document->isUncompiled = false;
    // Running its Cases again would lose the dumps that the script holds.
    JobQueue::Order order = {makeJob(Request::Action::Inspect),
                             hasOtherCompilers(*document->report) ? nullptr : document->report, m_compiling};
    order.job.script = document->path.toStdString();
    order.job.access = document->access;
    order.onEnd = [this, id = document->id, planned = document->report](JobResult& result) {
        Document* const owner = find(id);
        if (!owner || owner->report != planned || owner->isWaiting)
            return;
        owner->isUncompiled = result.cancelled;
        if (!result.cancelled) {
            record(*owner, Request::Action::Inspect, result);
            Q_EMIT changed();
        }
    };
    m_jobs.submit(order);
}

void Workspace::saveReport(const QString& path) {
    if (!current())
        return;
    m_files.run([this, path, scripts = scriptsOf(groupOf(*current())),
                 keepValues = m_settings.keepValues]() -> Worker::Continuation {
        const bool isOneOfSeveral = scripts.size() > 1;
        std::string text;
        bool hasReplacedValues = false;
        for (const ScriptReport& script : scripts) {
            Report report = *script.report;
            if (isOneOfSeveral)
                report.scriptPath = script.name;
            // A Report that is read later should say why it is incomplete.
            for (const auto& [fusion, failure] : script.failures)
                (fusion >= 0 ? report.fusions[fusion].notes : report.notes).push_back(script.name + ": " + failure);
            const SharedReport shared = forSharing(std::move(report), keepValues);
            text += isOneOfSeveral ? toJson(shared.report) + '\n' : toJson(shared.report, JsonStyle::Indented);
            hasReplacedValues = hasReplacedValues || !shared.notes.empty();
        }
        writeOutput(path.toStdString(), OutputKind::Report, text);
        return hasReplacedValues ? [this] { Q_EMIT valuesReplaced(); } : Worker::Continuation();
    });
}

} // namespace fuselens
