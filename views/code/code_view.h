// Code with line numbers, marked lines and a foldable head. Only lines that come on screen are coloured, so
// a long text opens as fast as a short one. Lines count from 1.
#pragma once

#include "views/code/syntax.h"

#include <QPlainTextEdit>

#include <map>
#include <set>

namespace fuselens {

class CodeView final : public QPlainTextEdit {
    Q_OBJECT

public:
    enum class Emphasis { Faint, Strong, Removed };

    explicit CodeView(const QString& name);

    /// Lets the user type, undo and indent. Such a view cuts no line short, and its text is `toPlainText`.
    void makeEditable();
    /// The first `helperLines` lines are folded into one. The same text again keeps its scroll position.
    void setCode(const QString& text, Language language, int helperLines = 0);
    /// Returns the text as it was given. On screen, very long lines are cut short.
    const QString& code() const { return m_text; }
    void setHelpersShown(bool shown);
    /// Scrolls to the first of the lines, unless one of them is in sight.
    void markLines(const std::vector<int>& lines, Emphasis emphasis);
    const std::set<int>& markedLines() const { return m_marked; }
    /// Line 0 removes the mark.
    void setErrorLine(int line);
    int errorLine() const { return m_errorLine; }
    /// Draws a stripe of that colour beside each line's number.
    void setLineColours(std::map<int, QColor> colours);
    /// Selects the next occurrence, going round the end, and tints the others. Returns false if there is none.
    bool findText(const QString& text, bool backwards, bool stayIfMatching);
    /// Returns a rectangle in the viewport's coordinates.
    QRect rectOfLine(int line) const;

Q_SIGNALS:
    /// The user clicked a line, or moved to it with the keyboard.
    void linePicked(int line);
    void helpersToggled(bool shown);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void changeEvent(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    bool isFoldLine(int line) const { return line == 1 && m_helperLines > 0 && !m_helpersShown; }
    int cursorLine() const { return textCursor().blockNumber() + 1; }
    std::vector<QTextBlock> visibleBlocks() const;
    void applyFold();
    void scrollToLine(int line);
    void colour(const QTextBlock& block);
    void placeGutter();
    void paintGutter();
    void clickLine(int line);

    QWidget* m_gutter;
    QString m_text;
    Language m_language = Language::Python;
    std::vector<Carried> m_carriedInto; ///< This has an entry for each line up to the last that was coloured.
    int m_colouring = 0;                ///< A block whose user state equals this has its colours.
    int m_helperLines = 0;
    bool m_helpersShown = false;
    std::set<int> m_marked;
    Emphasis m_emphasis = Emphasis::Strong;
    int m_errorLine = 0;
    std::map<int, QColor> m_lineColours;
    QString m_sought;
    bool m_isColouring = false; ///< Qt reports new colours as a change of the text.
};

} // namespace fuselens
