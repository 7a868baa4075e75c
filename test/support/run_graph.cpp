#include "support/run_graph.hpp"

#include "interpret/walker.hpp"

#include <algorithm>

namespace tileroll::test {
namespace {

class Recorder : public interpret::Watcher {
public:
    Recorder(const KernelGraph& graph, Record& record) : graph_(graph), record_(record) {}

    bool admits(OperationId id) override {
        record_.barriers += graph_.control.find<op::Barrier>(id) != nullptr;
        record_.shuffles += graph_.control.find<op::Shuffle>(id) != nullptr;
        return true;
    }
    void entered(OperationId id) override {
        if (const auto* loop = graph_.control.find<op::ForLoop>(id))
            ++record_.iterations[loop->name];
        else if (const auto path = std::ranges::find(graph_.paths, id, &Path::root); path != graph_.paths.end())
            record_.paths.push_back(path->name);
    }
    void touched(const Touch& touch) override { record_.touches.push_back(touch); }
    void evaluated(const Expr& e) override {
        ++record_.evaluated[e.op()];
        record_.divisions +=
            (e.op() == Op::FloorDiv || e.op() == Op::Mod) && e.type().isIndex && !e.operand(1).asInteger();
    }
    void usedHostValue() override { ++record_.hostValues; }

private:
    const KernelGraph& graph_;
    Record& record_;
};

} // namespace

std::vector<Touch> Record::all(Touch::Kind kind, std::string_view storage) const {
    std::vector<Touch> found;
    std::ranges::copy_if(touches, std::back_inserter(found),
                         [&](const Touch& touch) { return touch.kind == kind && touch.storage == storage; });
    return found;
}

Record runGraphs(const std::vector<KernelGraph>& graphs, Binding& binding, const Arguments& arguments,
                 std::int64_t workgroups) {
    Record record;
    interpret::GraphMemory::Cells temporaries;
    for (const KernelGraph& graph : graphs) {
        interpret::HostValues host(graph, graph.paths, binding, workgroups);
        interpret::GraphMemory memory(graph, arguments, temporaries);
        Recorder recorder(graph, record);
        interpret::Walker(graph, host, memory, recorder, graph.workgroupSize).run(workgroups);
    }
    return record;
}

} // namespace tileroll::test
