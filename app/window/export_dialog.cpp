#include "app/window/experiment_dialog.h"
#include "views/model/text.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QPushButton>

namespace fuselens {
namespace {

class ExportDialog final : public ExperimentDialog {
public:
    ExportDialog(Workspace& workspace, int segment, QWidget* parent)
        : ExperimentDialog(workspace, "Export", "&Export", parent), m_format(new QComboBox), m_scope(new QComboBox),
          m_folder(new QLineEdit), m_scripts(scriptsOf(workspace.groupOf(*workspace.current()))),
          m_title(workspace.current()->groupTitle.toStdString()) {
        for (const ExportFormat& format : exportFormats())
            m_format->addItem(qt(format.title), qt(format.name));
        const QString stem = QFileInfo(qt(m_scripts.size() > 1 ? m_title : m_report->scriptPath)).completeBaseName();
        m_folder->setText(QDir::current().filePath((stem.isEmpty() ? "fusion" : stem) + "_export"));
        auto* browse = new QPushButton("&Browse…");
        browse->setAutoDefault(false);
        addRow("&Format", m_format);
        addRow("&Of", m_scope);
        addRow("Into the folder", m_folder, browse);
        connect(browse, &QPushButton::clicked, this, [this] {
            if (const QString folder = QFileDialog::getExistingDirectory(this, "Export into", m_folder->text());
                !folder.isEmpty())
                m_folder->setText(folder);
        });
        connect(m_format, &QComboBox::currentIndexChanged, this, [this, segment] { listScopes(segment); });
        listScopes(segment);
    }

private:
    // Any other scope is a segment's number.
    static constexpr int thisFusion = -1;
    static constexpr int allFusions = -2;
    static constexpr int allScripts = -3;

    void listScopes(int selected) {
        m_scope->clear();
        m_scope->addItem("This fusion", thisFusion);
        if (m_report->fusions.size() > 1)
            m_scope->addItem("All " + counted(m_report->fusions.size(), "fusion"), allFusions);
        if (m_scripts.size() > 1)
            m_scope->addItem("All " + counted(m_scripts.size(), "script"), allScripts);
        // A document leads with the Overview, so it starts out with all that the Overview ranks.
        if (isDocument(m_format->currentData().toString().toStdString()))
            m_scope->setCurrentIndex(m_scope->count() - 1);
        for (int i = 0; m_format->currentData() == "repro" && i < std::ssize(fusion().segments); ++i)
            m_scope->addItem(qt("Only " + titleOfSegment(fusion(), i)) + (i == selected ? " (selected)" : ""), i);
    }

    void begin() override {
        if (m_folder->text().isEmpty())
            return say("Name a folder.", "bad");
        const int scope = m_scope->currentData().toInt();
        const ExportOrder order{.format = m_format->currentData().toString().toStdString(),
                                .fusion = scope <= allFusions ? std::nullopt : std::optional(m_fusion),
                                .segment = scope < 0 ? std::nullopt : std::optional(scope),
                                .destination = m_folder->text().toStdString()};
        start([this, order, scope, report = m_report, scripts = m_scripts,
               title = m_title](Workbench& bench) -> Worker::Continuation {
            const Export made =
                scope == allScripts ? makeExport(bench, scripts, title, order) : makeExport(bench, *report, order);
            return bench.isCancelled() ? Worker::Continuation() : [this, made] { save(made); };
        });
    }

    QComboBox* m_format;
    QComboBox* m_scope;
    QLineEdit* m_folder;
    const std::vector<ScriptReport> m_scripts;
    const std::string m_title;
};

} // namespace

void showExportDialog(Workspace& workspace, int segment, QWidget* parent) {
    (new ExportDialog(workspace, segment, parent))->show();
}

} // namespace fuselens
