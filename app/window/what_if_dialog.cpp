#include "app/experiments/what_if.h"
#include "app/window/comparison.h"
#include "app/window/experiment_dialog.h"
#include "views/model/selection.h"
#include "views/model/text.h"
#include "views/style/theme.h"
#include "views/widgets/controls.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QTabWidget>
#include <QTextBlock>

#include <algorithm>

namespace fuselens {
namespace {

/// It starts from the choices of the fusion on show, so that a what-if can be carried further; or it runs `toRun`.
class WhatIfDialog final : public ExperimentDialog {
public:
    WhatIfDialog(Workspace& workspace, const Selection& selection, const std::optional<WhatIf>& toRun, QWidget* parent)
        : ExperimentDialog(workspace, "What if", "&Run", parent), m_whatIf(toRun.value_or(fusion().source.whatIf)),
          m_cuts(new QListWidget), m_segments(new QComboBox), m_fields(new QFormLayout), m_kernels(new QComboBox),
          m_editor(new QPlainTextEdit) {
        auto* tabs = new QTabWidget;
        tabs->setAccessibleName("What to change");
        const auto addTab = [&](const QString& title, const QString& hint) {
            auto* page = new QWidget;
            auto* column = new QVBoxLayout(page);
            QLabel* const label = makeLabel(hint, "muted");
            label->setWordWrap(true);
            column->addWidget(label);
            tabs->addTab(page, title);
            return column;
        };
        fillCuts(*addTab("C&uts", "A value that is ticked passes through memory, and its users go into later kernels."),
                 selection);
        fillSchedule(*addTab("&Schedule", "An empty field is the scheduler's to choose. A new cut renumbers the "
                                          "segments, so run it first, and open this dialog again on the result."),
                     selection);
        fillEditor(*addTab("CU&DA", "The kernel keeps its name, its parameters and its launch configuration."),
                   selection);
        m_body->addWidget(tabs);
        resize(920, 640);
        if (toRun)
            WhatIfDialog::begin();
    }

private:
    void fillCuts(QVBoxLayout& column, const Selection& selection) {
        m_cuts->setAccessibleName("Values to cut after");
        m_cuts->setUniformItemSizes(true);
        const int selected = selection.ops.empty() ? -1 : fusion().ops[selection.ops.back()].value.value_or(-1);
        const std::map<int, std::string> names = namesToCutAfter(fusion().source.definition);
        for (const Statement& statement : fusion().source.definition.statements) {
            for (const int value : statement.results) {
                const bool isCut = std::ranges::count(m_whatIf.cuts, value) > 0;
                if (!names.contains(value) && !isCut)
                    continue;
                const std::string name =
                    names.contains(value) ? names.at(value) : nameOfValue(fusion().source.definition, value);
                auto* item = new QListWidgetItem(
                    qt(name + " = " + statement.op) + QString(", line %1").arg(statement.line), m_cuts);
                item->setData(Qt::UserRole, value);
                item->setCheckState(isCut ? Qt::Checked : Qt::Unchecked);
                if (value == selected)
                    m_cuts->setCurrentItem(item);
            }
        }
        column.addWidget(m_cuts);
    }

    void fillSchedule(QVBoxLayout& column, const Selection& selection) {
        m_segments->setAccessibleName("Segment");
        for (int segment = 0; segment < std::ssize(fusion().segments); ++segment)
            m_segments->addItem(qt(titleOfSegment(fusion(), segment)));
        m_segments->setCurrentIndex(std::max(selection.segment, 0));
        column.addWidget(m_segments);
        column.addLayout(m_fields);
        column.addStretch();
        connect(m_segments, &QComboBox::currentIndexChanged, this, &WhatIfDialog::showFields);
        if (!fusion().segments.empty())
            showFields(m_segments->currentIndex());
    }

    void showFields(int number) {
        while (m_fields->rowCount() > 0)
            m_fields->removeRow(0);
        const SegmentReport& segment = fusion().segments[number];
        // A Report that names no knobs gets all its fields, and the scheduler refuses those that it does not choose.
        std::vector<std::pair<std::string, std::string>> ranges;
        ranges.reserve(segment.schedule.size());
        for (const Knob& knob : segment.knobs)
            ranges.emplace_back(knob.name, knob.rangeText());
        if (ranges.empty())
            for (const auto& field : segment.schedule)
                ranges.emplace_back(field.first, "");
        for (const auto& range : ranges) {
            const std::string& name = range.first;
            const auto isThis = [number, name](const ScheduleChoice& choice) {
                return choice.segment == number && choice.field == name;
            };
            const auto chosen = std::ranges::find_if(m_whatIf.choices, isThis);
            auto* edit = new QLineEdit(chosen == m_whatIf.choices.end() ? QString() : QString::number(chosen->value));
            edit->setAccessibleName(qt(name));
            edit->setValidator(new QRegularExpressionValidator(QRegularExpression("[0-9]{0,9}"), edit));
            edit->setPlaceholderText(segment.schedule.contains(name) ? qt(segment.schedule.at(name)) : "not set");
            edit->setMaximumWidth(120);
            connect(edit, &QLineEdit::textChanged, this, [this, number, name, isThis](const QString& text) {
                std::erase_if(m_whatIf.choices, isThis);
                if (!text.isEmpty())
                    m_whatIf.choices.push_back({number, name, text.toLongLong()});
            });
            auto* row = new QHBoxLayout;
            row->addWidget(edit);
            row->addWidget(makeLabel(qt(range.second), "muted"), 1);
            m_fields->addRow(qt(name), row);
        }
        if (m_fields->rowCount() == 0)
            m_fields->addRow(makeLabel("This segment has no schedule to choose."));
    }

    void fillEditor(QVBoxLayout& column, const Selection& selection) {
        m_kernels->setAccessibleName("Kernel to edit");
        m_editor->setAccessibleName("Edited CUDA");
        m_editor->setFont(codeFont());
        m_editor->setLineWrapMode(QPlainTextEdit::NoWrap);
        for (int number = 0; number < std::ssize(fusion().segments); ++number) {
            for (const KernelReport& kernel : fusion().segments[number].kernels) {
                if (m_sources.emplace(kernel.name, &kernel).second)
                    m_kernels->addItem(qt(kernel.name));
                if (number == selection.segment && &kernel == &fusion().segments[number].kernels.front())
                    m_kernels->setCurrentText(qt(kernel.name));
            }
        }
        column.addWidget(m_kernels);
        column.addWidget(m_editor);
        connect(m_kernels, &QComboBox::currentIndexChanged, this, &WhatIfDialog::showKernel);
        m_editor->setEnabled(!m_sources.empty());
        if (!m_sources.empty())
            showKernel();
    }

    void showKernel() {
        keepEdit();
        m_edited = m_sources.at(m_kernels->currentText().toStdString());
        const auto edit = std::ranges::find(m_whatIf.edits, m_edited->name, &KernelEdit::kernel);
        m_editor->setPlainText(qt(edit == m_whatIf.edits.end() ? m_edited->source : edit->source));
        // The kernel itself follows its device helpers, and is brought to the top.
        m_editor->moveCursor(QTextCursor::End);
        m_editor->setTextCursor(QTextCursor(m_editor->document()->findBlockByNumber(m_edited->helperLines)));
    }

    void keepEdit() {
        if (m_edited == nullptr || !m_editor->document()->isModified())
            return;
        std::erase_if(m_whatIf.edits, [&](const KernelEdit& edit) { return edit.kernel == m_edited->name; });
        m_whatIf.edits.push_back({m_edited->name, m_editor->toPlainText().toStdString()});
    }

    void begin() override {
        keepEdit();
        m_whatIf.cuts.clear();
        for (int row = 0; row < m_cuts->count(); ++row)
            if (m_cuts->item(row)->checkState() == Qt::Checked)
                m_whatIf.cuts.push_back(m_cuts->item(row)->data(Qt::UserRole).toInt());
        start([this, whatIf = m_whatIf, report = m_report, index = m_fusion](Workbench& bench) -> Worker::Continuation {
            const WhatIfRun run = runWhatIf(bench, *report, index, whatIf);
            return run.cancelled ? Worker::Continuation() : [this, run] {
                m_workspace.addWhatIf(run.report);
                (new Comparison(run.diff, "the original", "the what-if", parentWidget()))->show();
                say("Both are now in the list of fusions, and stored as one run.");
            };
        });
    }

    WhatIf m_whatIf;
    std::map<std::string, const KernelReport*> m_sources;
    const KernelReport* m_edited = nullptr;
    QListWidget* m_cuts;
    QComboBox* m_segments;
    QFormLayout* m_fields;
    QComboBox* m_kernels;
    QPlainTextEdit* m_editor;
};

} // namespace

void showWhatIfDialog(Workspace& workspace, const Selection& selection, QWidget* parent) {
    (new WhatIfDialog(workspace, selection, std::nullopt, parent))->show();
}

void tryCuts(Workspace& workspace, const std::vector<int>& values, QWidget* parent) {
    (new WhatIfDialog(workspace, {}, WhatIf{.cuts = values}, parent))->show();
}

} // namespace fuselens
