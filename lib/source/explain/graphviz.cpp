#include "explain/graphviz.hpp"

#include "runtime/system.hpp"

#include <tileroll/error.hpp>

#include <array>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tileroll {

std::string svgOf(const std::string& dot) {
    const File input(memfd_create("dot", MFD_CLOEXEC));
    const File output(memfd_create("svg", MFD_CLOEXEC));
    if (output.descriptor() < 0 || !input.write(dot))
        throw EnvironmentError("cannot hand the graph to Graphviz");
    lseek(input.descriptor(), 0, SEEK_SET);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
    std::string program = "dot";
    std::string format = "-Tsvg";
    const std::array<char*, 3> arguments{program.data(), format.data(), nullptr};
    pid_t child = 0;
    const int failure = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0)
        throw EnvironmentError("SVG needs Graphviz, and its `dot` is not on the PATH: install the package graphviz");
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0)
        throw EnvironmentError("Graphviz's `dot` failed to draw the graph");
    lseek(output.descriptor(), 0, SEEK_SET);
    return output.read().value();
}

} // namespace tileroll
