# Script mode: writes OUTPUT, a C++ file that defines resource() over FILES, which are relative to ROOT.
set(entries "")
foreach(name IN LISTS FILES)
    file(READ ${ROOT}/${name} text)
    string(APPEND entries "        {\"${name}\", R\"fuselens(${text})fuselens\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"resources/resource.h\"

#include <map>

std::string_view fuselens::resource(std::string_view name) {
    static const std::map<std::string_view, std::string_view> files = {
${entries}    };
    return files.at(name);
}
")
