// Two Reports side by side, in a window of their own: figures, ops, and each segment's configuration and CUDA.
#pragma once

#include "app/diff/diff_tables.h"
#include "views/code/syntax.h"

#include <QDialog>

class QLabel;

namespace fuselens {

class CodeView;
class TableView;

class Comparison final : public QDialog {
public:
    Comparison(const ReportDiff& diff, const QString& beforeTitle, const QString& afterTitle, QWidget* parent);

private:
    /// One entry of the list on the left.
    struct Page {
        std::string title;
        Span state;
        std::vector<Span> sentences;
        std::vector<FigureDiff> figures;
        std::vector<LineDiff> lines;
        Language language = Language::Cuda;
    };

    void addPages(const FusionDiff& fusion);
    void showPage(qint64 index);

    std::vector<Page> m_pages;
    QLabel* m_sentences;
    TableView* m_figures;
    QWidget* m_listings;
    CodeView* m_before;
    CodeView* m_after;
};

} // namespace fuselens
