#include "graph/dot.hpp"

#include "graph/labels.hpp"
#include "support/stack.hpp"
#include "support/utf8.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

namespace tileroll {
namespace {

using Shown = std::map<std::string, std::string>;
using Role = Mapper::Role;

constexpr std::string_view changedColour = "#ffd54f";
constexpr std::size_t mostRows = 12;
constexpr std::size_t longestLabel = 60;

std::string markup(std::string text) {
    std::string escaped;
    for (const char c : escapeMarkup(shortened(std::move(text), longestLabel)))
        escaped.append(c == '\\' ? 2 : 1, c); // or Graphviz would expand \N
    return escaped;
}

/// Splits and fusions make long names, whose ends say the most.
std::string endOf(const std::string& name) {
    constexpr std::size_t longest = 22;
    const std::size_t cut = name.size() > longest ? name.find('_', name.size() - longest) : std::string::npos;
    return cut == std::string::npos ? name : "…" + name.substr(cut);
}

/// One launch.
class Drawing {
public:
    Drawing(const KernelGraph& graph, std::size_t launch, DotWriter::Paths paths, const Shown& before, Shown& now)
        : graph_(graph), launch_(launch), before_(before), now_(now) {
        std::set<int> sections;
        for (const Path& path : graph.paths)
            if (graph.control.parent(path.root) && !sections.insert(path.section).second &&
                paths != DotWriter::Paths::All)
                folded_.insert(path.root);
    }

    std::string text() {
        drawScope(ControlGraph::root());
        const std::string control = std::exchange(text_, {});
        for (const DimensionId id : dimensions_)
            drawDimension(id);
        for (const EdgeId id : edges_)
            drawEdge(id);
        constexpr std::string_view cluster = "subgraph cluster_{}{} {{\nlabel=\"{} graph\"; bgcolor=\"{}\"\n{}}}\n";
        return fmt::format(cluster, "coordinates", launch_, "coordinate", "#f3f8fd", text_) +
               fmt::format(cluster, "control", launch_, "control", "#f6faf3", control) + mapping_;
    }

private:
    template <class Id>
    std::string node(Id id) const {
        return fmt::format("{}{}_{}", std::is_same_v<Id, OperationId> ? 'o' : 'c', launch_, int(id));
    }

    /// Notes what a node shows, and says whether that is news.
    bool changes(const std::string& name, const std::string& content) {
        now_[name] = content;
        const auto earlier = before_.find(name);
        return !before_.empty() && (earlier == before_.end() || earlier->second != content);
    }

    bool changes(OperationId id) {
        std::string content = labelOf(graph_, id);
        for (const Expr& e : expressionsOf(graph_.control[id]))
            content += fmt::format(" {}", e.hash());
        return changes(node(id), content);
    }

    /// Takes in a dimension and all that its index comes from.
    void use(DimensionId id) {
        if (stackIsLow())
            return onNewStack([&] { return use(id); });
        if (!dimensions_.insert(id).second)
            return;
        if (const auto edge = graph_.coordinates.incoming(id); edge && edges_.insert(*edge).second)
            for (const DimensionId input : graph_.coordinates[*edge].inputs)
                use(input);
    }

    /// `from` is where its lines start, or empty if it is not drawn.
    void map(OperationId id, const std::string& from) {
        for (const Expr& e : expressionsOf(graph_.control[id]))
            walk(e, [&](const Expr& part) {
                if (const Variable* v = part.asVariable(); v && v->origin == Origin::Dimension)
                    use(DimensionId{v->id});
                return part.time() == Time::Kernel && seen_.insert(part).second;
            });
        for (const Mapper::Tie& tie : graph_.mapper.ties(id)) {
            use(tie.dimension);
            if (tie.role == Role::Defines)
                defined_.insert(tie.dimension);
            // Unrolled copies share an address, and one line says enough.
            if (tie.role != Role::Within && !from.empty() && mapped_.insert(tie.dimension).second)
                mapping_ += fmt::format("{} -> {} [style=dashed, color=\"#b06ab399\", dir=none, constraint=false]\n",
                                        from, node(tie.dimension));
        }
    }

    bool isScope(OperationId id) const { return !graph_.control.body(id).empty(); }

    void drawScope(OperationId id) {
        const bool folded = folded_.contains(id);
        text_ += fmt::format("{} [label=<{}{}>, fillcolor=\"{}\"]\n", node(id), markup(labelOf(graph_, id)),
                             folded ? " …" : "", changes(id) ? changedColour : "#dcedc8");
        if (folded)
            return;
        map(id, node(id));
        const std::vector<OperationId> body = graph_.control.body(id);
        OperationId last = id;
        for (auto first = body.begin(); first != body.end();) {
            const auto end = std::find_if(first, body.end(), [&](OperationId o) { return isScope(o); });
            if (end == first)
                drawScope(*first);
            else
                drawRun({first, end});
            text_ += fmt::format("{} -> {} [{}]\n", node(last), node(*first),
                                 last == id ? "label=\" Body\", penwidth=1.8, weight=4" : "label=\" Sequence\"");
            last = *first;
            first = end == first ? first + 1 : end;
        }
    }

    void drawRun(std::span<const OperationId> run) {
        std::string rows;
        const auto addRow = [&](std::size_t port, const std::string& label, bool changed) {
            rows += fmt::format(R"(<tr><td port="p{}" align="left" bgcolor="{}">{}</td></tr>)", port,
                                changed ? changedColour : "white", label);
        };
        const std::size_t drawn = run.size() > mostRows ? mostRows - 1 : run.size();
        bool restChanged = false;
        for (std::size_t i = 0; i < run.size(); ++i) {
            map(run[i], i < drawn ? fmt::format("{}:p{}:w", node(run.front()), i) : "");
            if (i < drawn)
                addRow(i, markup(labelOf(graph_, run[i])), changes(run[i]));
            else
                restChanged = changes(run[i]) || restChanged;
        }
        if (drawn < run.size())
            addRow(drawn, fmt::format("… {} more", run.size() - drawn), restChanged);
        text_ += fmt::format(
            R"({} [shape=plain, style="", label=<<table border="0" cellborder="1" cellspacing="0">{}</table>>])"
            "\n",
            node(run.front()), rows);
    }

    void drawDimension(DimensionId id) {
        const Dimension& dimension = graph_.coordinates[id];
        if (dimension.name.empty()) {
            text_ += node(id) + " [shape=point, width=0.07, height=0.07, fillcolor=\"#607d8b\"]\n";
            return;
        }
        constexpr std::size_t longestExtent = 18;
        const bool dangles = !graph_.has(Property::Resolved) && !graph_.coordinates.incoming(id) &&
                             !defined_.contains(id) && id != graph_.workgroup && id != graph_.workitem;
        const std::string extent = dimension.extent ? toString(dimension.extent) : "";
        const std::string label =
            fmt::format(R"({}<br/><font point-size="9" color="#546e7a">{}{}</font>)",
                        markup((dimension.kind == Dimension::Kind::Address ? "&" : "") + endOf(dimension.name) +
                               (dangles ? "?" : "")),
                        nameOf(dimension.kind),
                        extent.empty() || extent.size() > longestExtent ? "" : escapeMarkup(" < " + extent));
        text_ += fmt::format("{} [label=<{}>, style=\"filled,rounded\", fillcolor=\"{}\"]\n", node(id), label,
                             changes(node(id), label) ? changedColour : "#d6e9fa");
    }

    /// An edge from one dimension to one is an arrow; any other is a node of its own.
    void drawEdge(EdgeId id) {
        const Edge& edge = graph_.coordinates[id];
        const std::string label = markup(labelOf(edge.mapping));
        const bool changed = changes(node(id), label);
        if (edge.inputs.size() == 1 && edge.outputs.size() == 1) {
            text_ += fmt::format("{} -> {} [label=< {}>{}]\n", node(edge.inputs.front()), node(edge.outputs.front()),
                                 label, changed ? ", color=\"#f9a825\", penwidth=2" : "");
            return;
        }
        text_ += fmt::format("{} [label=<<i>{}</i>>, shape=ellipse, margin=0.02, height=0.25, fillcolor=\"{}\"]\n",
                             node(id), label, changed ? changedColour : "white");
        for (const DimensionId input : edge.inputs)
            text_ += fmt::format("{} -> {}\n", node(input), node(id));
        for (const DimensionId output : edge.outputs)
            if (dimensions_.contains(output))
                text_ += fmt::format("{} -> {}\n", node(id), node(output));
    }

    const KernelGraph& graph_;
    std::size_t launch_;
    const Shown& before_;
    Shown& now_;
    std::set<OperationId> folded_;
    std::set<DimensionId> dimensions_;
    std::set<DimensionId> defined_;
    std::set<DimensionId> mapped_;
    std::set<EdgeId> edges_;
    std::unordered_set<Expr> seen_;
    std::string text_;
    std::string mapping_;
};

} // namespace

std::string DotWriter::operator()(const std::vector<KernelGraph>& launches, std::string_view title) {
    std::string text =
        "digraph kernel {\n"
        "graph [fontname=Helvetica, fontsize=13, labelloc=t, nodesep=0.2, ranksep=0.22, newrank=true, splines=line, "
        "outputorder=edgesfirst, "
        "pencolor=\"#cfd8dc\"]\n"
        "node [fontname=Helvetica, fontsize=11, shape=box, style=filled, color=\"#90a4ae\", height=0.3, "
        "width=0.4, margin=\"0.08,0.03\"]\n"
        "edge [fontname=Helvetica, fontsize=9, color=\"#607d8b\", fontcolor=\"#546e7a\", arrowsize=0.6]\n";
    if (!title.empty())
        text += fmt::format("label=<{}>\n", markup(std::string(title)));
    Shown now;
    for (std::size_t i = 0; i < launches.size(); ++i)
        text += Drawing(launches[i], i, paths_, shown_, now).text();
    shown_ = std::move(now);
    return text + "}\n";
}

std::string escapeMarkup(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const std::size_t length = characterLength(text);
        const auto first = static_cast<unsigned char>(text.front());
        if (length == 0 || first < ' ' || first == 0x7F)
            escaped += ' ';
        else if (std::string_view("&<>\"'").find(text.front()) != std::string_view::npos)
            escaped += fmt::format("&#{};", int(first));
        else
            escaped += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return escaped;
}

} // namespace tileroll
