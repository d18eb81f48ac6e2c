// fuselens-layout: reads a Diagram from the file given or standard input, and prints it as Graphviz lays it out.
#include "engine/platform/error.h"
#include "views/layout/program/graphviz.h"

#include <sys/prctl.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <iterator>

int main(int count, char** arguments) {
    // A layout can take minutes, and is of no use once its parent has gone.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        std::ios::sync_with_stdio(false);
        std::ifstream file(count > 1 ? arguments[1] : "");
        std::istream& input = count > 1 ? file : std::cin;
        fuselens::Diagram diagram = fuselens::parseDiagram({std::istreambuf_iterator<char>(input), {}});
        fuselens::layOut(diagram, fuselens::placeWithGraphviz);
        std::cout << fuselens::diagramText(diagram) << std::flush;
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "fuselens-layout: " << error.what() << '\n';
        return static_cast<int>(fuselens::ErrorKind::Internal);
    }
}
