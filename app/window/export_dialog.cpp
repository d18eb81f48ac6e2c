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
          m_folder(new QLineEdit) {
        for (const ExportFormat& format : exportFormats())
            m_format->addItem(qt(format.title), qt(format.name));
        const QString stem = QFileInfo(qt(m_report->scriptPath)).completeBaseName();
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

    void listScopes(int selected) {
        m_scope->clear();
        m_scope->addItem("This fusion", thisFusion);
        if (m_report->fusions.size() > 1)
            m_scope->addItem("All " + counted(m_report->fusions.size(), "fusion"), allFusions);
        for (int i = 0; m_format->currentData() == "repro" && i < std::ssize(fusion().segments); ++i)
            m_scope->addItem(qt("Only " + titleOfSegment(fusion(), i)) + (i == selected ? " (selected)" : ""), i);
    }

    void begin() override {
        if (m_folder->text().isEmpty())
            return say("Name a folder.", "bad");
        const int scope = m_scope->currentData().toInt();
        const ExportOrder order{.format = m_format->currentData().toString().toStdString(),
                                .fusion = scope == allFusions ? std::nullopt : std::optional(m_fusion),
                                .segment = scope < 0 ? std::nullopt : std::optional(scope),
                                .destination = m_folder->text().toStdString()};
        start([this, order, report = m_report](Workbench& bench) -> Worker::Continuation {
            const Export made = makeExport(bench, *report, order);
            return bench.isCancelled() ? Worker::Continuation() : [this, made] { save(made); };
        });
    }

    QComboBox* m_format;
    QComboBox* m_scope;
    QLineEdit* m_folder;
};

} // namespace

void showExportDialog(Workspace& workspace, int segment, QWidget* parent) {
    (new ExportDialog(workspace, segment, parent))->show();
}

} // namespace fuselens
