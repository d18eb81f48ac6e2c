// fuselens-layout: reads a Diagram on standard input, and writes it, laid out by Graphviz, to standard output.
#include "engine/ir/error.h"
#include "views/layout/program/graphviz.h"

#include <sys/prctl.h>

#include <csignal>
#include <iostream>
#include <iterator>

int main() {
    // A layout can take minutes, and is of no use once its parent has gone.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        std::ios::sync_with_stdio(false);
        fuselens::Diagram diagram = fuselens::parseDiagram({std::istreambuf_iterator<char>(std::cin), {}});
        fuselens::layOut(diagram, fuselens::placeWithGraphviz);
        std::cout << fuselens::diagramText(diagram) << std::flush;
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "fuselens-layout: " << error.what() << '\n';
        return static_cast<int>(fuselens::ErrorKind::Internal);
    }
}
