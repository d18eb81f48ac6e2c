#include "app/job/scripts.h"

#include "app/system/files.h"
#include "engine/platform/error.h"
#include "engine/platform/files.h"

#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::ElementsAre;

TEST(Scripts, AreNamedFromTheFolderThatHoldsThemAll) {
    const ScratchFolder folder;
    for (const char* name : {"a/z.py", "a/deep/y.py", "a/__init__.py", "a/notes.txt", "a/.venv/v.py", "ab/x.py"})
        writeFile(folder.file(name), "");
    const auto namesIn = [&](std::vector<std::string> paths) {
        for (std::string& path : paths)
            path = folder.file(path);
        std::vector<std::string> names;
        for (const ScriptFile& script : findScripts(paths))
            names.push_back(script.name);
        return names;
    };
    EXPECT_THAT(namesIn({"a"}), ElementsAre("deep/y.py", "z.py"));
    EXPECT_THAT(namesIn({"ab/../a/", "a/z.py"}), ElementsAre("deep/y.py", "z.py"));
    EXPECT_THAT(namesIn({"a/notes.txt"}), ElementsAre("notes.txt"));
    EXPECT_THAT(namesIn({"ab", "a/z.py"}), ElementsAre("ab/x.py", "a/z.py"));
    EXPECT_THROW(namesIn({"absent"}), Error);

    writeFile(folder.file("a/deep/__init__.py"), "fd.add_output(T1)");
    for (const auto& [link, target] :
         {std::pair("a/again", "deep"), {"a/deep/loop", ".."}, {"a/linked", "../ab"}, {"a/gone", "../absent"}})
        std::filesystem::create_symlink(target, folder.file(link));
    EXPECT_THAT(namesIn({"a"}), ElementsAre("deep/__init__.py", "deep/y.py", "gone", "linked/x.py", "z.py"));
}

} // namespace
} // namespace fuselens
