#include "app/window/experiment_forms.h"

#include "engine/platform/error.h"
#include "views/code/code_view.h"
#include "views/code/find_bar.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"

#include <QComboBox>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>

namespace fuselens {
namespace {

constexpr const char* sweepHint =
    "Pick an axis, dtype or a field of the schedule, or type the name of one of the script's variables. The values are "
    "a "
    "list, such as 64,197,768; a range that doubles, 64..4096; or a range with a step, 100..200+10.";

QLabel* makeParagraph(const QString& name, const char* role) {
    QLabel* const label = makeLabel({}, role);
    label->setAccessibleName(name);
    label->setWordWrap(true);
    label->setMargin(6);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    return label;
}

} // namespace

ExperimentEditor::ExperimentEditor()
    : m_title(new ElidedLabel), m_try(new QPushButton("Try the edit")), m_code(new CodeView("Edited code")),
      m_find(new FindBar(m_code)), m_failure(makeParagraph("Why the edit failed", "bad")) {
    m_code->makeEditable();
    auto* revert = new QPushButton("Revert");
    auto* close = new QPushButton("Close the editor");
    setRole(m_try, "primary");
    setRole(revert, "small");
    setRole(close, "small");
    m_try->setShortcut(QKeySequence("Ctrl+Return"));
    m_try->setToolTip("Ctrl+Enter");
    QHBoxLayout* const bar = makeBar();
    bar->addWidget(m_title, 1);
    for (QPushButton* button : {m_try, revert, close})
        bar->addWidget(button);
    QVBoxLayout* const column = makeColumn(this);
    column->addLayout(bar);
    column->addWidget(m_code, 1);
    column->addWidget(m_find);
    column->addWidget(m_failure);
    setFocusProxy(m_code);
    connect(m_try, &QPushButton::clicked, this, [this] {
        m_failure->hide();
        Q_EMIT tried(m_code->toPlainText());
    });
    connect(revert, &QPushButton::clicked, this, [this] {
        // This way it can be undone.
        m_code->selectAll();
        m_code->insertPlainText(m_original);
    });
    connect(close, &QPushButton::clicked, this, &ExperimentEditor::closed);
}

void ExperimentEditor::edit(const QString& title, const QString& original, Language language, int firstLine) {
    m_title->setText(title);
    m_failure->hide();
    if (original == m_original)
        return;
    m_drafts[m_original] = m_code->toPlainText();
    m_original = original;
    m_code->setCode(m_drafts.contains(original) ? m_drafts[original] : original, language);
    const QTextBlock first = m_code->document()->findBlockByNumber(firstLine - 1);
    if (first.isValid())
        m_code->setTextCursor(QTextCursor(first));
    m_code->verticalScrollBar()->setValue(firstLine - 1);
}

void ExperimentEditor::showFailure(const QString& message) {
    constexpr int maxLines = 4; // A compiler's log can be longer than the panel.
    // NVRTC writes "kernel.cu(12): error", and a reader "edited.py:12:".
    static const QRegularExpression place(R"((?:\((\d+)\): error|edited\.py:(\d+):))");
    const QRegularExpressionMatch match = place.match(message);
    m_failure->setText(message.section('\n', 0, maxLines - 1));
    m_failure->setToolTip(plainToolTip(message));
    m_failure->show();
    layout()->activate();
    m_code->setErrorLine((match.captured(1) + match.captured(2)).toInt());
}

void ExperimentEditor::setWaiting(bool isWaiting) {
    m_try->setEnabled(!isWaiting);
}

bool ExperimentEditor::event(QEvent* event) {
    // The window's own Find would search the graph.
    const bool isKey = event->type() == QEvent::ShortcutOverride || event->type() == QEvent::KeyPress;
    if (!isKey || !static_cast<QKeyEvent*>(event)->matches(QKeySequence::Find))
        return QFrame::event(event);
    if (event->type() == QEvent::KeyPress)
        m_find->start();
    event->accept();
    return true;
}

SweepForm::SweepForm()
    : m_name(new QComboBox), m_values(new QLineEdit), m_hint(makeParagraph("Hint for the sweep", "muted")) {
    m_name->setAccessibleName("Vary");
    m_name->setEditable(true);
    m_name->setInsertPolicy(QComboBox::NoInsert);
    m_name->setMinimumContentsLength(18);
    m_values->setAccessibleName("Over");
    auto* run = new QPushButton("Run the sweep");
    setRole(run, "primary");
    QHBoxLayout* const bar = makeBar();
    bar->addWidget(makeLabel("Vary"));
    bar->addWidget(m_name);
    bar->addWidget(makeLabel("over"));
    bar->addWidget(m_values, 1);
    bar->addWidget(run);
    QVBoxLayout* const column = makeColumn(this);
    column->addLayout(bar);
    column->addWidget(m_hint);
    column->addStretch();
    setFocusProxy(m_name);
    connect(m_name, &QComboBox::currentIndexChanged, this,
            [this](int row) { m_values->setText(m_name->itemData(row).toString()); });
    connect(m_values, &QLineEdit::returnPressed, this, &SweepForm::submit);
    connect(run, &QPushButton::clicked, this, &SweepForm::submit);
}

void SweepForm::suggest(const std::vector<std::pair<std::string, std::string>>& variations) {
    m_hint->setText(sweepHint);
    setRole(m_hint, "muted");
    m_name->clear();
    for (const auto& [name, values] : variations)
        m_name->addItem(qt(name), qt(values));
    m_values->setText(m_name->currentData().toString());
}

void SweepForm::submit() {
    try {
        Q_EMIT tried(variationFrom((m_name->currentText().trimmed() + '=' + m_values->text()).toStdString()));
    } catch (const Error& error) {
        m_hint->setText(qt(error.what()));
        setRole(m_hint, "bad");
    }
}

} // namespace fuselens
