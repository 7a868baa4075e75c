#include "graph/labels.hpp"

#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tileroll {
namespace {

std::string brief(const Expr& e) {
    constexpr std::size_t longest = 28;
    return e ? shortened(toString(e), longest) : "";
}

std::string lanesOf(const Expr& value) {
    return value && value.type().lanes > 1 ? fmt::format(" × {}", value.type().lanes) : "";
}

std::string loopLabel(const op::ForLoop& loop) {
    const std::string end = brief(loop.end);
    return fmt::format("ForLoop {}{}{}", loop.name, end.empty() || end.ends_with("…") ? "" : " < " + end,
                       loop.kind == op::ForLoop::Kind::Serial ? "" : fmt::format(", {}", nameOf(loop.kind)));
}

std::string storageLabel(const Storage& storage) {
    if (storage.kind == Storage::Kind::Global)
        return storage.name;
    return fmt::format("{} {}[{}]", storage.kind == Storage::Kind::Shared ? "shared" : "register", storage.name,
                       storage.size);
}

} // namespace

std::string shortened(std::string text, std::size_t length) {
    if (text.size() <= length)
        return text;
    while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xC0) == 0x80) // inside a UTF-8 character
        --length;
    text.resize(length);
    return text + "…";
}

std::string_view nameOf(Dimension::Kind kind) {
    constexpr std::array names{"Workgroup", "Workitem",        "Lane",           "ForLoop", "Linear",
                               "Item",      "MacroTileNumber", "MacroTileIndex", "Axis",    "Address"};
    return names.at(std::size_t(kind));
}

std::string_view nameOf(op::ForLoop::Kind kind) {
    constexpr std::array names{"serial", "parallel", "unrolled", "vectorised"};
    return names.at(std::size_t(kind));
}

std::string labelOf(const Edge::Mapping& mapping) {
    if (const auto* affine = std::get_if<Affine>(&mapping))
        return fmt::format("Affine{}{}", affine->scale == Expr(1) ? "" : " × " + brief(affine->scale),
                           affine->offset == Expr(0) ? "" : " + " + brief(affine->offset));
    constexpr std::array names{"Flatten", "Tile", "PassThrough", "Affine", "Join", "Segment", "Lookup", "Formula"};
    static_assert(names.size() == std::variant_size_v<Edge::Mapping>);
    return names[mapping.index()];
}

std::string labelOf(const KernelGraph& graph, OperationId operation) {
    using Text = std::string;
    if (const auto path = std::ranges::find(graph.paths, operation, &Path::root); path != graph.paths.end())
        return fmt::format("Conditional: the {} path", path->name);
    const auto at = [&](const op::Place& place) { return graph[place.storage].name; };
    return std::visit(Overloaded{[&](const op::Kernel&) { return "Kernel " + graph.name; },
                                 [](const op::ForLoop& o) { return loopLabel(o); },
                                 [](const op::Conditional& o) { return "Conditional " + brief(o.condition); },
                                 [](const op::Function& o) { return "Function " + o.name; },
                                 [](const op::Leave& o) { return "Leave if " + brief(o.condition); },
                                 [&](const op::Declare& o) { return "Declare " + storageLabel(graph[o.storage]); },
                                 [](const op::Assign& o) { return "Assign " + brief(o.result) + lanesOf(o.result); },
                                 [&](const op::Load& o) { return "Load " + at(o.place) + lanesOf(o.result); },
                                 [&](const op::Store& o) { return "Store " + at(o.place) + lanesOf(o.value); },
                                 [&](const op::Prefetch& o) { return "Prefetch " + at(o.place); },
                                 [&](const op::Atomic& o) { return "Atomic " + at(o.place); },
                                 [&](const op::Update& o) { return "Update " + at(o.place); },
                                 [](const op::Scan& o) { return "Scan " + brief(o.results.back()); },
                                 [&](const op::Dot& o) {
                                     return fmt::format("Dot {} × {}", graph[o.left.storage].name,
                                                        graph[o.right.storage].name);
                                 },
                                 [&](const op::Copy& o) { return "Copy " + at(o.source); },
                                 [](const op::AwaitCopies&) { return Text("AwaitCopies"); },
                                 [](const op::SortKey& o) { return "SortKey " + brief(o.key); },
                                 [](const op::SortedPlace& o) { return "SortedPlace " + brief(o.result); },
                                 [](const op::Barrier&) { return Text("Barrier"); },
                                 [](const op::Fence&) { return Text("Fence"); },
                                 [](const op::Shuffle& o) { return "Shuffle " + brief(o.value); },
                                 [](const op::Fold& o) { return "Fold " + brief(o.results.back()); },
                                 [](const op::Search& o) { return "Search " + brief(o.result); },
                                 [](const auto&) { return Text("Operation"); }},
                      graph.control[operation]);
}

} // namespace tileroll
