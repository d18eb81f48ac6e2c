#include "views/code/code_view.h"

#include "views/style/theme.h"

#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QTextBlock>

#include <algorithm>

namespace fuselens {
namespace {

constexpr int stripeWidth = 3;
constexpr int gutterPadding = 6;

/// Longer lines are cut short. Qt lays out a line whole, so a tensor's values on one line would stall the window.
constexpr qsizetype maxLineLength = 2000;

QString displayable(const QString& text) {
    QString shown;
    shown.reserve(text.size());
    for (const QStringView line : qTokenize(text, u'\n'))
        shown.append(line.left(maxLineLength)).append(line.size() > maxLineLength ? "…\n" : "\n");
    shown.chop(text.endsWith('\n') ? 2 : 1);
    // Qt would break lines at these too, and the numbers would no longer be the script's.
    return shown.replace(QChar::ParagraphSeparator, ' ').replace(QChar::LineSeparator, ' ');
}

QColor colourOf(Token::Kind kind) {
    switch (kind) {
    case Token::Kind::Keyword: return theme().keyword;
    case Token::Kind::Type: return theme().type;
    case Token::Kind::Number: return theme().number;
    case Token::Kind::String: return theme().string;
    case Token::Kind::Comment: return theme().comment;
    case Token::Kind::Call: break;
    }
    return theme().call;
}

QColor colourOf(CodeView::Emphasis emphasis) {
    if (emphasis == CodeView::Emphasis::Removed)
        return theme().badMark;
    return emphasis == CodeView::Emphasis::Strong ? theme().mark : theme().faintMark;
}

} // namespace

CodeView::CodeView(const QString& name) : m_gutter(new QWidget(this)) {
    setAccessibleName(name);
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    setTabChangesFocus(true);
    setLineWrapMode(NoWrap);
    setFont(codeFont());
    setTabStopDistance(4 * fontMetrics().horizontalAdvance(' '));
    // Dropped files are the window's to open.
    setAcceptDrops(false);
    m_gutter->installEventFilter(this);
    connect(this, &QPlainTextEdit::updateRequest, m_gutter, qOverload<>(&QWidget::update));
}

void CodeView::makeEditable() {
    setReadOnly(false);
    setTextInteractionFlags(Qt::TextEditorInteraction);
    setUndoRedoEnabled(true);
    setTabChangesFocus(false);
    connect(document(), &QTextDocument::contentsChange, this, [this] {
        if (m_isColouring)
            return;
        m_text.clear();
        m_carriedInto.clear();
        m_errorLine = 0;
        ++m_colouring;
        viewport()->update();
    });
    connect(this, &QPlainTextEdit::blockCountChanged, this, &CodeView::placeGutter);
}

void CodeView::setCode(const QString& text, Language language, int helperLines) {
    if (text == m_text && language == m_language && helperLines == m_helperLines)
        return;
    m_text = text;
    m_language = language;
    m_helperLines = helperLines;
    m_carriedInto.clear();
    m_marked.clear();
    setPlainText(isReadOnly() ? displayable(text) : text);
    applyFold();
    placeGutter();
}

void CodeView::setHelpersShown(bool shown) {
    if (std::exchange(m_helpersShown, shown) == shown)
        return;
    applyFold();
    verticalScrollBar()->setValue(0);
    Q_EMIT helpersToggled(shown);
}

void CodeView::applyFold() {
    if (m_helperLines == 0)
        return;
    QTextBlock block = document()->findBlockByNumber(1);
    for (; block.isValid() && block.blockNumber() < m_helperLines; block = block.next())
        block.setVisible(m_helpersShown);
    document()->markContentsDirty(0, block.isValid() ? block.position() : document()->characterCount());
    viewport()->update();
}

void CodeView::markLines(const std::vector<int>& lines, Emphasis emphasis) {
    m_marked = {lines.begin(), lines.end()};
    m_emphasis = emphasis;
    const auto isMarkedInSight = [&](const QTextBlock& block) {
        const int line = block.blockNumber() + 1;
        return m_marked.contains(line) && rectOfLine(line).bottom() < viewport()->height();
    };
    if (!m_marked.empty() && m_errorLine == 0 && std::ranges::none_of(visibleBlocks(), isMarkedInSight))
        scrollToLine(*m_marked.begin());
    viewport()->update();
}

void CodeView::setErrorLine(int line) {
    m_errorLine = line;
    scrollToLine(line);
    viewport()->update();
}

void CodeView::setLineColours(std::map<int, QColor> colours) {
    m_lineColours = std::move(colours);
    m_gutter->update();
}

void CodeView::scrollToLine(int line) {
    const QTextBlock block = document()->findBlockByNumber(line - 1);
    if (!block.isValid())
        return;
    setTextCursor(QTextCursor(block));
    verticalScrollBar()->setValue(block.firstLineNumber() - verticalScrollBar()->pageStep() / 4);
}

bool CodeView::findText(const QString& text, bool backwards, bool stayIfMatching) {
    m_sought = text;
    ++m_colouring;
    viewport()->update();
    QTextCursor cursor = textCursor();
    // Folded helpers are searched last.
    if (const QTextBlock body = document()->findBlockByNumber(m_helperLines);
        !m_helpersShown && body.isValid() && cursor.position() < body.position())
        cursor.setPosition(body.position());
    const auto flags = backwards ? QTextDocument::FindBackward : QTextDocument::FindFlags();
    QTextCursor found =
        stayIfMatching ? document()->find(text, cursor.selectionStart(), flags) : document()->find(text, cursor, flags);
    if (found.isNull())
        found = document()->find(text, backwards ? document()->characterCount() - 1 : 0, flags);
    if (found.isNull())
        return false;
    if (found.blockNumber() < m_helperLines)
        setHelpersShown(true);
    horizontalScrollBar()->setValue(0);
    setTextCursor(found);
    return true;
}

QRect CodeView::rectOfLine(int line) const {
    QRectF rect = blockBoundingGeometry(document()->findBlockByNumber(line - 1)).translated(contentOffset());
    return {0, qRound(rect.top()), viewport()->width(), qRound(rect.height())};
}

std::vector<QTextBlock> CodeView::visibleBlocks() const {
    std::vector<QTextBlock> blocks;
    const size_t maxBlocks = viewport()->height() / fontMetrics().height() + 2;
    for (QTextBlock block = firstVisibleBlock(); block.isValid() && blocks.size() < maxBlocks; block = block.next())
        if (block.isVisible())
            blocks.push_back(block);
    return blocks;
}

void CodeView::colour(const QTextBlock& block) {
    if (block.userState() == m_colouring)
        return;
    QTextBlock(block).setUserState(m_colouring);
    if (m_carriedInto.empty())
        m_carriedInto.push_back(Carried::Nothing);
    for (QTextBlock earlier = document()->findBlockByNumber(static_cast<int>(m_carriedInto.size()) - 1);
         m_carriedInto.size() <= block.blockNumber(); earlier = earlier.next()) {
        Carried carried = m_carriedInto.back();
        // Most lines can neither open nor close anything, and need not be read.
        const QString text = earlier.text();
        if (text.contains('*') || text.contains(u"\"\"\"") || text.contains(u"'''"))
            tokenize(text, m_language, carried);
        m_carriedInto.push_back(carried);
    }

    QList<QTextLayout::FormatRange> formats;
    const QString text = block.text();
    Carried carried = m_carriedInto[block.blockNumber()];
    const auto add = [&](qsizetype start, qsizetype length) -> QTextCharFormat& {
        formats.append({static_cast<int>(start), static_cast<int>(length)});
        return formats.last().format;
    };
    for (const Token& token : tokenize(text, m_language, carried))
        add(token.start, token.length).setForeground(colourOf(token.kind));
    for (qsizetype at = 0; !m_sought.isEmpty() && (at = text.indexOf(m_sought, at, Qt::CaseInsensitive)) >= 0;
         at += m_sought.size())
        add(at, m_sought.size()).setBackground(theme().found);
    const QScopedValueRollback colouring(m_isColouring, true);
    block.layout()->setFormats(formats);
    document()->markContentsDirty(block.position(), block.length());
}

void CodeView::placeGutter() {
    const int digits = std::max<int>(2, static_cast<int>(QString::number(blockCount()).size()));
    const int width = digits * fontMetrics().horizontalAdvance('0') + 2 * gutterPadding + stripeWidth;
    setViewportMargins(width, 0, 0, 0);
    m_gutter->setGeometry(0, viewport()->y(), width, height());
}

void CodeView::paintGutter() {
    QPainter painter(m_gutter);
    painter.fillRect(m_gutter->rect(), theme().canvas);
    painter.setClipRect(0, 0, m_gutter->width(), viewport()->height());
    painter.setFont(font());
    for (const QTextBlock& block : visibleBlocks()) {
        const int line = block.blockNumber() + 1;
        const QRect row(0, rectOfLine(line).top(), m_gutter->width(), fontMetrics().height() + 1);
        const bool isMarked = m_emphasis == Emphasis::Strong && m_marked.contains(line);
        painter.setPen(line == m_errorLine ? theme().bad : isMarked ? theme().accent : theme().comment);
        const QString label = line > 1 || m_helperLines == 0 ? QString::number(line) : m_helpersShown ? "▾" : "▸";
        painter.drawText(row.adjusted(0, 0, -gutterPadding - stripeWidth, 0), Qt::AlignRight, label);
        if (const auto stripe = m_lineColours.find(line); stripe != m_lineColours.end())
            painter.fillRect(row.adjusted(row.width() - stripeWidth, 0, 0, 0), stripe->second);
    }
}

void CodeView::paintEvent(QPaintEvent* event) {
    const std::vector<QTextBlock> blocks = visibleBlocks();
    for (const QTextBlock& block : blocks)
        colour(block);
    {
        QPainter painter(viewport());
        for (const QTextBlock& block : blocks) {
            const int line = block.blockNumber() + 1;
            if (line == m_errorLine)
                painter.fillRect(rectOfLine(line), theme().badMark);
            else if (m_marked.contains(line))
                painter.fillRect(rectOfLine(line), colourOf(m_emphasis));
        }
    }
    QPlainTextEdit::paintEvent(event);
    if (isFoldLine(firstVisibleBlock().blockNumber() + 1)) {
        QPainter painter(viewport());
        painter.fillRect(rectOfLine(1), theme().window);
        painter.setPen(theme().muted);
        painter.drawText(rectOfLine(1).adjusted(4, 0, 0, 0), Qt::AlignVCenter,
                         QString("%1 lines of device helpers: click to show").arg(m_helperLines));
    }
}

void CodeView::clickLine(int line) {
    if (isFoldLine(line))
        setHelpersShown(true);
    else
        Q_EMIT linePicked(line);
}

bool CodeView::eventFilter(QObject* watched, QEvent* event) {
    if (watched == m_gutter && event->type() == QEvent::Paint) {
        paintGutter();
        return true;
    }
    if (watched == m_gutter && event->type() == QEvent::MouseButtonPress) {
        const int line = cursorForPosition({0, static_cast<QMouseEvent*>(event)->pos().y()}).blockNumber() + 1;
        if (line == 1 && m_helperLines > 0)
            setHelpersShown(!m_helpersShown);
        else
            clickLine(line);
        return true;
    }
    return QPlainTextEdit::eventFilter(watched, event);
}

void CodeView::changeEvent(QEvent* event) {
    QPlainTextEdit::changeEvent(event);
    if (event->type() == QEvent::PaletteChange || event->type() == QEvent::StyleChange)
        ++m_colouring;
}

void CodeView::resizeEvent(QResizeEvent* event) {
    QPlainTextEdit::resizeEvent(event);
    placeGutter();
}

void CodeView::mouseReleaseEvent(QMouseEvent* event) {
    QPlainTextEdit::mouseReleaseEvent(event);
    if (event->button() == Qt::LeftButton && !textCursor().hasSelection())
        clickLine(cursorLine());
}

void CodeView::keyPressEvent(QKeyEvent* event) {
    const bool isEnter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (!isReadOnly() && event->key() == Qt::Key_Tab && !textCursor().hasSelection())
        return insertPlainText("    ");
    if (!isReadOnly() && isEnter) {
        const QString line = textCursor().block().text().left(textCursor().positionInBlock());
        const auto indentation =
            std::ranges::find_if_not(line, [](QChar letter) { return letter.isSpace(); }) - line.begin();
        return insertPlainText('\n' + line.left(indentation));
    }
    if (isEnter)
        return clickLine(cursorLine());
    const int before = cursorLine();
    QPlainTextEdit::keyPressEvent(event);
    if (cursorLine() != before && !textCursor().hasSelection())
        Q_EMIT linePicked(cursorLine());
}

} // namespace fuselens
