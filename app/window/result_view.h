// What came of one experiment: a headline, and pages of figures, code or charts to choose among.
#pragma once

#include "app/diff/report_diff.h"
#include "app/experiments/sweep.h"

#include <QFrame>

#include <functional>

class QBoxLayout;
class QComboBox;
class QLabel;

namespace fuselens {

/// A page is made when it is chosen, since two runs can differ in thousands of segments.
struct ResultPage {
    QString title;
    std::function<QWidget*()> make;
};

struct ResultPages {
    Span headline;
    std::vector<ResultPage> pages;
};

ResultPages pagesOfComparison(const std::shared_ptr<const ReportDiff>& diff, const QString& beforeTitle,
                              const QString& afterTitle);
ResultPages pagesOfSweep(const std::shared_ptr<const SweepResult>& sweep);
/// Gives one page of plain text, under that accessible name.
ResultPage pageOfText(const QString& title, const QString& text);
ResultPage pageOfPython(const QString& title, const QString& code);

class ResultView final : public QFrame {
public:
    ResultView();
    void present(ResultPages pages);

private:
    void showPage(int index);

    std::vector<ResultPage> m_pages;
    QLabel* m_headline;
    QComboBox* m_choice;
    QBoxLayout* m_column;
    QWidget* m_page = nullptr;
};

} // namespace fuselens
