// The two places where the user types an experiment: the editor for CUDA or a script, and the form for a sweep.
#pragma once

#include "app/experiments/variation.h"
#include "views/code/syntax.h"

#include <QFrame>

#include <map>

class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;

namespace fuselens {

class CodeView;
class ElidedLabel;
class FindBar;

class ExperimentEditor final : public QFrame {
    Q_OBJECT

public:
    ExperimentEditor();

    /// Shows the text from `firstLine` on. If the user has edited the same text before, those edits come back.
    void edit(const QString& title, const QString& original, Language language, int firstLine);
    /// Shows why the text could not be run, and marks the line that the message names.
    void showFailure(const QString& message);
    /// While it waits, the text cannot be tried again.
    void setWaiting(bool isWaiting);

Q_SIGNALS:
    void tried(const QString& text);
    void closed();

protected:
    bool event(QEvent* event) override;

private:
    QString m_original;
    std::map<QString, QString> m_drafts; ///< By original text.
    ElidedLabel* m_title;
    QPushButton* m_try;
    CodeView* m_code;
    FindBar* m_find;
    QLabel* m_failure;
};

class SweepForm final : public QFrame {
    Q_OBJECT

public:
    SweepForm();

    /// Takes names and their values, as `variationsFor` gives them.
    void suggest(const std::vector<std::pair<std::string, std::string>>& variations);

Q_SIGNALS:
    void tried(const fuselens::Variation& variation);

private:
    void submit();

    QComboBox* m_name;
    QLineEdit* m_values;
    QLabel* m_hint;
};

} // namespace fuselens
