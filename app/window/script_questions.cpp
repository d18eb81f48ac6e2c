#include "app/window/script_questions.h"

#include <QFileInfo>
#include <QMessageBox>
#include <QPushButton>

namespace fuselens {
namespace {

void askUser(QWidget* window, const QString& title, const QString& text, const QString& yes,
             const std::function<void()>& onYes) {
    auto* question = new QMessageBox(QMessageBox::Warning, title, {}, QMessageBox::Cancel, window);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->setTextFormat(Qt::PlainText);
    question->setText(text);
    question->setDefaultButton(QMessageBox::Cancel);
    QObject::connect(question->addButton(yes, QMessageBox::DestructiveRole), &QPushButton::clicked, window, onYes);
    question->open();
}

} // namespace

void connectScriptQuestions(Workspace& workspace, QWidget* window) {
    const auto askToRun = [&workspace, window](const Document& document, Request::Action action) {
        const QString question =
            document.folder.isEmpty()
                ? "Opening %1 runs it, and this system cannot confine it: %2.\n\nThe script could read, change or send "
                  "any file of yours. Run it only if you trust it."
                : "Opening the folder %1 runs every script in it, and this system cannot confine them: %2.\n\nThey "
                  "could read, change or send any file of yours. Run them only if you trust them all.";
        askUser(window, "Run the script unconfined?",
                question.arg(document.groupTitle, workspace.surroundings().whyNoConfinement), "&Run unconfined",
                [&workspace, id = document.id, action] { workspace.runUnconfined(id, action); });
    };
    const auto askToRead = [&workspace, window](const Document& document, const QString& path, Request::Action action) {
        askUser(window, "Let the script read this?",
                QString("%1 wants to read %2:\n\n%3\n\nA script may otherwise read only its own folder, without hidden "
                        "files. What it reads can end up in a Report that you share, so never allow keys or tokens.")
                    .arg(document.title, QFileInfo(path).isDir() ? "this folder, with all that is in it" : "this file",
                         path),
                "&Allow reading",
                [&workspace, id = document.id, path, action] { workspace.allowReading(id, path, action); });
    };
    QObject::connect(&workspace, &Workspace::consentWanted, window, askToRun);
    QObject::connect(&workspace, &Workspace::readingWanted, window, askToRead);
}

} // namespace fuselens
