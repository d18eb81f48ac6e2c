#include "app/window/experiments_panel.h"

#include "app/experiments/keep.h"
#include "app/experiments/offers.h"
#include "app/experiments/sweep_text.h"
#include "app/window/experiment_forms.h"
#include "engine/report/experiment_text.h"
#include "engine/report/finding_rules.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <QFileDialog>
#include <QFileInfo>
#include <QHeaderView>
#include <QMenu>
#include <QPushButton>
#include <QSplitter>

#include <algorithm>

namespace fuselens {
namespace {

using RowKind = ExperimentRow::Kind;

/// The table grows to this many rows, and leaves the rest of the panel to the result.
constexpr int maxRowsInSight = 4;

/// Puts each offer into its submenus, which it makes as they are needed.
void addOffers(QMenu& menu, const std::vector<Offer>& offers, const std::function<void(const WhatIf&)>& onChosen) {
    const auto textOf = [](const std::string& title) { return qt(title).replace('&', "&&"); };
    std::map<std::vector<std::string>, QMenu*> submenus;
    for (const Offer& offer : offers) {
        QMenu* parent = &menu;
        for (auto title = offer.path.begin(); title + 1 != offer.path.end(); ++title) {
            QMenu*& submenu = submenus[{offer.path.begin(), title + 1}];
            parent = submenu = submenu ? submenu : parent->addMenu(textOf(*title));
        }
        parent->addAction(textOf(offer.path.back()), [onChosen, change = offer.change] { onChosen(change); });
    }
    menu.addSeparator();
}

const KernelReport* kernelToEdit(const FusionReport& fusion, const Selection& selection) {
    const int segment = std::max(selection.segment, 0);
    if (segment >= std::ssize(fusion.segments) || selection.kernel >= std::ssize(fusion.segments[segment].kernels))
        return nullptr;
    return &fusion.segments[segment].kernels[selection.kernel];
}

} // namespace

ExperimentsPanel::ExperimentsPanel(Workspace& workspace, std::function<Selection()> selection)
    : m_workspace(workspace), m_selection(std::move(selection)), m_table(new TableView("Experiments")),
      m_result(new ResultView), m_sweepForm(new SweepForm), m_details(new QStackedWidget),
      m_list(new QSplitter(Qt::Vertical)), m_editor(new ExperimentEditor), m_tools(makeTools()) {
    auto* empty = new Placeholder;
    empty->setText(
        "No experiments yet",
        "Press Try on a finding, or right-click a card, an edge or a tensor. Each experiment gets a row here, "
        "with its time before and after.");
    m_table->setSortingEnabled(false);
    m_details->addWidget(m_result);
    m_details->addWidget(m_sweepForm);
    m_list->addWidget(m_table);
    m_list->addWidget(m_details);
    m_list->setChildrenCollapsible(false);
    m_list->setStretchFactor(1, 1);
    for (QWidget* page : std::initializer_list<QWidget*>{empty, m_list, m_editor})
        addWidget(page);

    connect(m_table, &TableView::rowPicked, this, [this](qint64 row) { pick(m_rows.at(row)); });
    connect(m_sweepForm, &SweepForm::tried, this, &ExperimentsPanel::sweep);
    connect(m_editor, &ExperimentEditor::tried, this, [this](const QString& text) {
        m_editor->setWaiting(true);
        m_edited = m_tryText(text.toStdString());
        setCurrentWidget(m_editor);
        m_editor->setFocus();
    });
    connect(m_editor, &ExperimentEditor::closed, this, [this] { pick(m_picked); });
    refresh();
}

ExperimentsPanel::~ExperimentsPanel() {
    for (const Row& row : m_rows)
        row->stop.request_stop();
}

QWidget* ExperimentsPanel::makeTools() {
    auto* tools = new QWidget;
    auto* bar = new QHBoxLayout(tools);
    bar->setContentsMargins(0, 0, 0, 0);
    bar->setSpacing(4);
    bar->addStretch();
    const auto addButton = [&](const QString& text, const QString& tip, const std::function<void()>& command) {
        auto* button = new QPushButton(text);
        button->setToolTip(tip);
        setRole(button, "small");
        bar->addWidget(button);
        connect(button, &QPushButton::clicked, this, command);
        return button;
    };
    m_add = addButton("New…", "Try a change of what is selected (F8)", [this] { offer(); });
    m_keep = addButton("Keep", "Use this change from now on, or see the edit that makes it", [this] { keep(); });
    m_open = addButton("Inspect", "Show the changed fusion in the other panels, and build on it",
                       [this] { m_workspace.addWhatIf(m_picked->report); });
    m_remove = addButton("Remove", "Take this row off the list", [this] { remove(Row(m_picked)); });
    return tools;
}

void ExperimentsPanel::fillMenu(QMenu& menu) {
    const std::optional<ExperimentSubject> subject = currentSubject(m_workspace);
    if (!subject || !isPlanned(subject->fusion())) {
        menu.addAction("Experiments need a fusion that Fuselens has planned")->setEnabled(false);
        return;
    }
    const FusionReport& fusion = subject->fusion();
    const Selection selection = m_selection();
    const auto tryChange = [this, subject](const WhatIf& change) {
        startWhatIf(*subject, combined(choicesInForce(subject->fusion()), change));
    };
    if (selection.cut >= 0 && selection.cut < std::ssize(fusion.cuts))
        addOffers(menu, offersForCut(fusion, selection.cut), tryChange);
    else if (!selection.ops.empty() && selection.ops.back() < std::ssize(fusion.ops))
        addOffers(menu, offersForOp(fusion, selection.ops.back()), tryChange);
    if (const int segment = std::max(selection.segment, 0); selection.cut < 0 && segment < std::ssize(fusion.segments))
        addOffers(menu, offersForSegment(fusion, segment), tryChange);
    menu.addAction(m_workspace.hasGpu() ? "Tune the schedule" : "Tune the schedule (needs a GPU)", this,
                   &ExperimentsPanel::tune)
        ->setEnabled(m_workspace.hasGpu());
    menu.addAction("Sweep…", this, &ExperimentsPanel::askForSweep);
    menu.addAction("Edit the CUDA…", this, &ExperimentsPanel::editKernel)
        ->setEnabled(kernelToEdit(fusion, selection) != nullptr);
    menu.addAction("Edit the script…", this, &ExperimentsPanel::editScript)
        ->setEnabled(!subject->report->scriptText.empty());
}

void ExperimentsPanel::offerAt(const QPoint& globalPosition) {
    auto* menu = new QMenu(window());
    menu->setAttribute(Qt::WA_DeleteOnClose);
    fillMenu(*menu);
    menu->popup(globalPosition);
}

void ExperimentsPanel::offer() {
    Q_EMIT wanted();
    offerAt(m_add->mapToGlobal(m_add->rect().bottomLeft()));
}

void ExperimentsPanel::tryFinding(const Finding::Experiment& experiment) {
    switch (experiment.action) {
    case Finding::Action::WhatIf: return tryWhatIf(experiment.whatIf);
    case Finding::Action::Tune: return tune();
    case Finding::Action::Sweep: return askForSweep();
    case Finding::Action::Advice: return;
    }
}

void ExperimentsPanel::tryWhatIf(const WhatIf& whatIf) {
    if (const std::optional<ExperimentSubject> subject = currentSubject(m_workspace))
        startWhatIf(*subject, whatIf);
}

ExperimentsPanel::Row ExperimentsPanel::startWhatIf(const ExperimentSubject& subject, const WhatIf& whatIf) {
    Row row = addRow(RowKind::WhatIf,
                     whatIf.empty() ? "The compiler's own choices"
                                    : qt(titleOfChanges(subject.fusion().source.definition, whatIf)),
                     subject);
    compare(row, [whatIf](Workbench& bench, const Report& report, int fusion) {
        return runWhatIf(bench, report, fusion, whatIf);
    });
    return row;
}

void ExperimentsPanel::tune() {
    if (const std::optional<ExperimentSubject> subject = currentSubject(m_workspace))
        compare(addRow(RowKind::Tuning, "Tuning", *subject), runTuning);
}

void ExperimentsPanel::askForSweep() {
    m_swept = currentSubject(m_workspace);
    if (!m_swept)
        return;
    m_sweepForm->suggest(variationsFor(m_swept->fusion(), std::max(m_selection().segment, 0)));
    pick(nullptr);
    m_details->setCurrentWidget(m_sweepForm);
    setCurrentWidget(m_list);
    Q_EMIT wanted();
    m_sweepForm->setFocus();
}

void ExperimentsPanel::sweep(const Variation& variation) {
    const QString title =
        qt(variation.values.size() > 3
               ? "Sweep of " + variation.name + " from " + variation.values.front() + " to " + variation.values.back()
               : "Sweep of " + variation.name + " over " + joined(variation.values, ", "));
    const Row row = addRow(RowKind::Sweep, title, m_swept.value());
    start(row, [this, row, variation, subject = row->subject](Workbench& bench) -> Worker::Continuation {
        auto result = std::make_shared<const SweepResult>(runSweep(bench, *subject.report, subject.index, variation));
        return result->points.empty() ? Worker::Continuation() : [this, row, result] {
            row->sweep = result;
            row->result = pagesOfSweep(result);
            row->state = ExperimentRow::State::Done;
            finish(row);
        };
    });
}

void ExperimentsPanel::editKernel() {
    const std::optional<ExperimentSubject> subject = currentSubject(m_workspace);
    const KernelReport* const kernel = subject ? kernelToEdit(subject->fusion(), m_selection()) : nullptr;
    if (kernel == nullptr)
        return;
    openEditor(qt(kernel->name) + " keeps its name, parameters and launch configuration.", qt(kernel->source),
               Language::Cuda, kernel->helperLines + 1, [this, subject, name = kernel->name](const std::string& text) {
                   return startWhatIf(*subject, combined(choicesInForce(subject->fusion()), {.edits = {{name, text}}}));
               });
}

void ExperimentsPanel::editScript() {
    const std::optional<ExperimentSubject> subject = currentSubject(m_workspace);
    if (!subject)
        return;
    const std::vector<Statement>& statements = subject->fusion().source.definition.statements;
    openEditor("This is a copy of " + QFileInfo(qt(subject->report->scriptPath)).fileName() +
                   ". The file stays as it is.",
               qt(subject->report->scriptText), Language::Python,
               statements.empty() ? 1 : std::max(statements[0].line - 1, 1), [this, subject](const std::string& text) {
                   Row row = addRow(RowKind::ScriptEdit, "An edited script", *subject);
                   row->editedScript = text;
                   compare(row, [text](Workbench& bench, const Report& report, int fusion) {
                       return runScriptEdit(bench, report, fusion, text);
                   });
                   return row;
               });
}

void ExperimentsPanel::openEditor(const QString& title, const QString& text, Language language, int firstLine,
                                  std::function<Row(const std::string&)> tryText) {
    m_tryText = std::move(tryText);
    m_edited = nullptr;
    pick(nullptr);
    setCurrentWidget(m_editor);
    Q_EMIT wanted();
    m_editor->setWaiting(false);
    m_editor->edit(title, text, language, firstLine);
    m_editor->setFocus();
}

void ExperimentsPanel::addComparison(const ReportDiff& diff, const QString& beforeTitle, const QString& afterTitle) {
    const Row row = addRow(RowKind::Comparison, afterTitle + " compared with " + beforeTitle, {});
    row->result = pagesOfComparison(std::make_shared<const ReportDiff>(diff), beforeTitle, afterTitle);
    row->state = ExperimentRow::State::Done;
    pick(row);
}

ExperimentsPanel::Row ExperimentsPanel::addRow(RowKind kind, const QString& title, const ExperimentSubject& subject) {
    Row row = m_rows.emplace_back(std::make_shared<ExperimentRow>(ExperimentRow{kind, title, subject}));
    pick(row);
    Q_EMIT wanted();
    const int rows = std::min(static_cast<int>(m_rows.size()), maxRowsInSight);
    const int tableHeight = m_table->header()->sizeHint().height() + rows * m_table->sizeHintForRow(0) + 2;
    m_table->setMinimumHeight(m_table->header()->sizeHint().height());
    m_list->setSizes({tableHeight, std::max(height() - tableHeight, 1)});
    m_table->selectKey(std::ssize(m_rows) - 1);
    return row;
}

void ExperimentsPanel::start(const Row& row, const std::function<Worker::Continuation(Workbench&)>& work) {
    startExperiment(m_workspace, row->subject, row->stop, this, work,
                    [this, row](const QString& failure, bool wasCancelled) {
                        if (failure.isEmpty() && !wasCancelled)
                            return;
                        row->state = wasCancelled ? ExperimentRow::State::Cancelled : ExperimentRow::State::Failed;
                        row->failure = wasCancelled ? "Cancelled." : failure;
                        finish(row);
                    });
}

void ExperimentsPanel::compare(const Row& row, const Trial& trial) {
    start(row, [this, row, trial, subject = row->subject](Workbench& bench) -> Worker::Continuation {
        WhatIfRun run = trial(bench, *subject.report, subject.index);
        if (run.cancelled)
            return {};
        return [this, row, report = std::make_shared<const Report>(std::move(run.report)),
                diff = std::make_shared<const ReportDiff>(std::move(run.diff))] {
            row->report = report;
            row->result = pagesOfComparison(diff, "the original", "the change");
            row->state = ExperimentRow::State::Done;
            if (const Case& tuned = report->fusions[1].source; row->kind == RowKind::Tuning && tuned.tuning) {
                row->isKept = !tuned.tuning->keepsDefault();
                row->title = row->isKept ? "Tuned: " + qt(describeChanges(tuned.definition, tuned.tuning->changes))
                                         : "Tuned: the default is fastest";
            }
            m_workspace.archive().save(report, [](qint64) {});
            finish(row);
        };
    });
}

void ExperimentsPanel::finish(const Row& row) {
    const bool isEdit = row == m_edited && currentWidget() == m_editor;
    if (row == m_edited) {
        m_edited = nullptr;
        m_editor->setWaiting(false);
    }
    // A mistake in an edit is shown beside the text, and needs no row.
    if (isEdit && row->state != ExperimentRow::State::Done) {
        remove(row);
        setCurrentWidget(m_editor);
        m_editor->showFailure(row->failure);
        m_editor->setFocus();
    } else if (isEdit || (row == m_picked && currentWidget() == m_list)) {
        pick(row);
    } else {
        refresh();
    }
}

void ExperimentsPanel::keep() {
    const Row row = m_picked;
    if (row->sweep) {
        if (const QString folder = QFileDialog::getExistingDirectory(this, "Save the sweep into"); !folder.isEmpty())
            save(exportInto(OutputKind::Sweep, folder.toStdString(), sweepFiles(*row->sweep)));
        return;
    }
    if (row->kind == RowKind::ScriptEdit) {
        const QString path = QFileDialog::getSaveFileName(this, "Save the edited script as a new file", "edited.py",
                                                          "Scripts (*.py)", nullptr, QFileDialog::DontConfirmOverwrite);
        if (!path.isEmpty())
            save({OutputKind::Repro, {{path.toStdString(), row->editedScript + '\n' + std::string(reproSignature)}}});
        return;
    }
    const FusionReport& changed = row->report->fusions[1];
    if (const std::string edit = editToKeep(changed); !edit.empty())
        return m_result->present(
            {{"To keep this, change your own code."}, {pageOfPython("The edit to make", qt(edit))}});
    const bool keeps = !row->isKept;
    startExperiment(
        m_workspace, row->subject, {}, this,
        [this, row, keeps, source = changed.source,
         choices = keeps ? choicesInForce(changed) : WhatIf()](Workbench& bench) -> Worker::Continuation {
            keepChoices(bench, source, choices);
            return [this, row, keeps] {
                // A fusion has one set of choices, so these replace any that were kept before.
                const Case& kept = row->subject.fusion().source;
                for (const Row& other : m_rows)
                    if (other->isKept && other->subject.fusion().source.definition == kept.definition &&
                        other->subject.fusion().source.inputs == kept.inputs)
                        other->isKept = false;
                row->isKept = keeps;
                refresh();
                ResultPages pages = row->pages();
                pages.headline = {
                    keeps ? "Kept: `fuselens run` and later commands use it at these sizes. F5 shows it here."
                          : "Forgotten: the compiler's own choices hold again."};
                if (row == m_picked)
                    m_result->present(std::move(pages));
            };
        },
        [this](const QString& failure, bool) {
            if (!failure.isEmpty())
                m_result->present({{"It was not kept.", Ink::Bad}, {pageOfText("Why not", failure)}});
        });
}

void ExperimentsPanel::save(const Export& made) {
    try {
        if (!mayWrite(made, this))
            return;
        writeExport(made);
        ResultPages pages = m_picked->pages();
        pages.headline = {describeWritten(made)};
        m_result->present(std::move(pages));
    } catch (const Error& error) {
        m_result->present({{"Nothing was written.", Ink::Bad}, {pageOfText("Why not", qt(error.what()))}});
    }
}

void ExperimentsPanel::remove(const Row& row) {
    row->stop.request_stop();
    std::erase(m_rows, row);
    pick(m_rows.empty() ? nullptr : m_rows.back());
}

void ExperimentsPanel::pick(Row row) {
    m_picked = std::move(row);
    m_result->present(m_picked ? m_picked->pages() : ResultPages{{"Pick a row to see its result."}});
    m_details->setCurrentWidget(m_result);
    setCurrentIndex(m_rows.empty() ? 0 : 1);
    refresh();
}

void ExperimentsPanel::refresh() {
    m_table->setTable(experimentTable(m_rows));
    m_table->setVisible(!m_rows.empty());
    m_table->selectKey(std::ranges::find(m_rows, m_picked) - m_rows.begin());
    const bool isFile = m_picked && (m_picked->sweep || m_picked->kind == RowKind::ScriptEdit);
    m_keep->setText(isFile ? "Save…" : m_picked && m_picked->isKept ? "Forget" : "Keep");
    m_keep->setEnabled(m_picked && m_picked->canBeKept());
    m_open->setEnabled(m_picked && m_picked->report);
    m_remove->setEnabled(m_picked != nullptr);
}

} // namespace fuselens
