// The user's script. Each line that made an op is marked with the colour of that op's segment. For a model that the
// script imports from its own folder, the file of the selected ops is shown in the script's place.
#pragma once

#include "views/widgets/panel.h"

#include <map>

class QLabel;

namespace fuselens {

class CodeView;
class FindBar;

class ScriptPanel final : public Panel {
    Q_OBJECT

public:
    ScriptPanel();

    /// Line 0 removes the mark.
    void setErrorLine(int line);
    void startSearch() override;

protected:
    void showFusion(bool continued) override;
    void showSelection() override;

private:
    /// Returns the text of a file in the script's folder, or nothing if the Report was not made from what is there now.
    const QString& textOfFile(const std::string& file);
    std::string fileToShow();
    std::optional<Location> selectedLocation() const;
    void nameFile();
    /// Returns the op's line in the file on show, or 0.
    int lineOf(int op) const;
    void showFile(const std::string& file);
    void pickLine(int line);

    QLabel* m_fileName;
    CodeView* m_code;
    FindBar* m_find;
    std::string m_file; ///< This is empty while the script itself is on show.
    std::map<std::string, QString> m_texts;
};

} // namespace fuselens
