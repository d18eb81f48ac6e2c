#include "views/panels/tensors_panel.h"

#include "engine/report/fusion_tables.h"
#include "views/model/text.h"
#include "views/widgets/controls.h"
#include "views/widgets/table_view.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace fuselens {
namespace {

QString describeAccess(const ShownFusion& shown, const AccessReport& access) {
    QString text = shown.nameOf(access.op) + " is " + shown.typeOf(access.op);
    if (!access.strides.empty())
        text += qt(fmt::format(", with strides [{}]", fmt::join(access.strides, ", ")));
    text += access.isStore ? ". The kernel stores " : ". The kernel loads ";
    text += access.bytes ? qt(formatBytes(*access.bytes)) + " of it" : "it";
    if (access.threadStrideBytes)
        text += ", and neighbouring threads are " + qt(formatCount(*access.threadStrideBytes, "byte")) + " apart";
    return text + ". Each access is " + qt(formatVector(access)) +
           (access.limit.empty() ? "" : ", since " + qt(access.limit)) + '.';
}

} // namespace

TensorsPanel::TensorsPanel() : m_table(new TableView("Tensors")), m_note(makeLabel({}, "muted")) {
    m_note->setAccessibleName("The selected access");
    m_note->setWordWrap(true);
    m_note->setMinimumWidth(1);
    m_note->setContentsMargins(8, 5, 8, 5);
    m_note->setTextInteractionFlags(Qt::TextSelectableByMouse);
    QVBoxLayout* column = makeColumn(this);
    column->addWidget(m_table, 1);
    column->addWidget(m_note);
    setFocusProxy(m_table);

    const auto pick = [this](qint64 key) {
        Q_EMIT picked({selection().segment, selection().kernel, -1, {m_listed->accesses[key].op}});
    };
    connect(m_table, &TableView::rowPicked, this, pick);
    m_table->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(m_table, &QWidget::customContextMenuRequested, this, [this, pick](const QPoint& position) {
        if (m_table->selectedKey() < 0)
            return;
        pick(m_table->selectedKey());
        Q_EMIT menuWanted(m_table->viewport()->mapToGlobal(position));
    });
}

void TensorsPanel::showSelection() {
    const KernelReport* const kernel = kernelOf(shown(), selection());
    if (std::exchange(m_listed, kernel) != kernel || !kernel)
        m_table->setTable(kernel ? accessTable(shown().fusion(), *kernel) : Table());
    if (!kernel || kernel->accesses.empty())
        return m_note->setText("The loads and stores of this segment are not known. Select a kernel of Fuselens's.");
    const std::vector<AccessReport>& accesses = kernel->accesses;
    const auto isSelected = [&](const AccessReport& access) {
        return std::ranges::count(selection().ops, access.op) > 0;
    };
    qint64 key = m_table->selectedKey();
    if (key < 0 || !isSelected(accesses[key]))
        key = std::ranges::find_if(accesses, isSelected) - accesses.begin();
    // With no tensor selected, the one that moves the most sectors is the one to know about.
    const std::vector<double>& costs = m_table->table().costs;
    if (key == accesses.size())
        key = std::ranges::max_element(costs) - costs.begin();
    m_table->selectKey(key);
    m_note->setText(describeAccess(shown(), accesses[key]));
}

} // namespace fuselens
