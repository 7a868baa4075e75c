#include "transforms/tiling/name_loops.hpp"
#include "transforms/tiling.hpp"

#include <tileroll/unstable/directives.hpp>

#include <set>

namespace tileroll {
namespace {

struct Namesake {
    std::size_t path;
    OperationId loop;
};

class NameLoops : public SiteTransform<Namesake> {
public:
    NameLoops()
        : SiteTransform(std::string(directivesFollow), Need::Required, "loops that share a name",
                        {.precedes = {Property::Distributed}, .establishes = {Property::Tiled}}) {}

private:
    std::vector<Namesake> find(const KernelGraph& graph) const override {
        std::vector<Namesake> found;
        for (std::size_t path = 0; path < graph.paths.size(); ++path) {
            std::set<std::string> names;
            for (const OperationId loop : graph.control.all<op::ForLoop>(graph.paths[path].root))
                if (!names.insert(graph.control.get<op::ForLoop>(loop).name).second)
                    found.push_back({path, loop});
        }
        return found;
    }

    void change(KernelGraph& graph, const Namesake& site) const override {
        std::string& name = graph.control.get<op::ForLoop>(site.loop).name;
        name = freeLoopName(graph, graph.paths[site.path], name);
    }
};

} // namespace

std::unique_ptr<Transform> makeNameLoops() {
    return std::make_unique<NameLoops>();
}

std::string freeLoopName(const KernelGraph& graph, const Path& path, const std::string& wish) {
    std::string name = wish;
    for (int number = 2; loopNamed(graph, path, name); ++number)
        name = wish + "_" + std::to_string(number);
    return name;
}

std::optional<OperationId> loopNamed(const KernelGraph& graph, const Path& path, std::string_view name) {
    for (const OperationId loop : graph.control.all<op::ForLoop>(path.root))
        if (graph.control.get<op::ForLoop>(loop).name == name)
            return loop;
    return std::nullopt;
}

} // namespace tileroll
