// One script that is open in the window, and the rules for what a job may replace in it.
#pragma once

#include "app/job/job.h"
#include "engine/report/overview.h"

#include <QString>

#include <memory>

namespace fuselens {

/// Where a Report is stored, if it is.
struct StoredAt {
    QString database;
    qint64 id = -1;
    bool operator==(const StoredAt&) const = default;
};

struct Document {
    enum class Source {
        Script,
        ReportFile,
        StoredRun,
        Rerun, ///< A Report's fusions run again here, which leaves the record itself as it was.
    };
    int id = 0;
    Source source = Source::Script;
    QString path; ///< The path of the script, the Report file or the database.
    QString title;
    std::string part; ///< The script that it shows, in a file of several Reports.
    /// The scripts of one folder, of one file of Reports or of one stored run have the same group, and one Overview.
    int group = 0;
    QString groupTitle;
    QString folder; ///< The folder that was opened, if the script was found in one.
    StoredAt stored;
    std::shared_ptr<const Report> report = std::make_shared<Report>(); ///< This is never null.
    int fusion = 0;                                                    ///< The user looked at this one last.
    std::vector<JobFailure> failures;
    QString output; ///< The end of what its last job printed.
    bool isWaiting = false;
    bool isChosen = false;     ///< The user has picked it, or the window has picked it as the worst of its group.
    bool isUncompiled = false; ///< A folder is ranked from plans alone, and a script is compiled once it is chosen.
    ScriptAccess access;       ///< What the user has granted the script. It holds while the Document stays open.
    std::stop_source stop;     ///< This stops its last job.

    /// Returns the failure of that fusion, or else that of the script as a whole, or else null.
    const JobFailure* failureOf(int index) const;
};

std::vector<ScriptReport> scriptsOf(const std::vector<const Document*>& group);

/// Names the file, the line and the cause.
QString messageOf(const Document& document, const JobFailure& failure);

/// Returns true if the Report of a job that is unfinished, cancelled or failed may take the place of the one on show.
/// It may not if the user would lose something.
bool losesNothing(const Report& unfinished, const Report& shown);

/// Returns `report` with the PTX and SASS that `listed` has for kernels of the same source.
Report withListings(Report report, const Report& listed);

} // namespace fuselens
