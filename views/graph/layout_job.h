// Lays out Diagrams in fuselens-layout, a child process, so that Graphviz can neither stall nor crash the window.
#pragma once

#include "views/layout/diagram.h"

#include <QObject>
#include <QTimer>

class QProcess;

namespace fuselens {

class LayoutJob final : public QObject {
    Q_OBJECT

public:
    explicit LayoutJob(QString program);
    ~LayoutJob() override;

    /// Cancels the layout in progress. At least one `laidOut` follows, whatever becomes of the child.
    void start(Diagram diagram);
    void cancel();
    bool isRunning() const { return m_process != nullptr; }

Q_SIGNALS:
    /// A `plain` layout stands in for Graphviz's: for a while if that is slow, for good if it fails.
    void laidOut(const fuselens::Diagram& diagram, bool plain);

private:
    void finish();
    void answerPlainly();

    QString m_program;
    Diagram m_diagram;
    QProcess* m_process = nullptr;
    QTimer m_patience;
    QTimer m_deadline;
};

} // namespace fuselens
