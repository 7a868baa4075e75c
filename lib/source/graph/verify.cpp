#include "graph/verify.hpp"

#include "graph/divergence.hpp"
#include "graph/labels.hpp"
#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tileroll {
namespace {

bool hasRightArity(const Edge& edge) {
    const std::size_t in = edge.inputs.size();
    const std::size_t out = edge.outputs.size();
    return std::visit(
        Overloaded{
            [&](const Flatten&) { return in >= 1 && out == 1; }, [&](const Tile&) { return in == 1 && out >= 1; },
            [&](const PassThrough&) { return in == 1 && out == 1; }, [&](const Affine&) { return in == 1 && out == 1; },
            [&](const Join& join) { return join.strides.size() == in && join.sizes.size() == in && out == 1; },
            [&](const Segment&) { return in == 1 && out == 2; }, [&](const auto&) { return out == 1; }},
        edge.mapping);
}

std::vector<std::string> verifyCoordinates(const CoordinateGraph& graph) {
    std::vector<std::string> faults;
    if (graph.hasCycle())
        faults.emplace_back("the coordinate graph has a cycle");
    for (const EdgeId id : graph.edges()) {
        const Edge& edge = graph[id];
        if (!hasRightArity(edge))
            faults.push_back(fmt::format("a {} edge has {} inputs and {} outputs", labelOf(edge.mapping),
                                         edge.inputs.size(), edge.outputs.size()));
        const auto& digits = std::holds_alternative<Flatten>(edge.mapping) ? edge.inputs : edge.outputs;
        if (std::holds_alternative<Flatten>(edge.mapping) || std::holds_alternative<Tile>(edge.mapping))
            for (std::size_t i = 1; i < digits.size(); ++i)
                if (!graph[digits[i]].extent)
                    faults.push_back(fmt::format("a {} edge needs the extent of '{}'", labelOf(edge.mapping),
                                                 graph[digits[i]].name));
    }
    return faults;
}

class ControlVerifier {
public:
    explicit ControlVerifier(const KernelGraph& graph) : graph_(graph), walker_(graph.coordinates), divergence_(graph) {
        variables_ = {graph.workgroups, graph.coordinates.variable(graph.workgroup),
                      graph.coordinates.variable(graph.workitem)};
        variables_.insert(graph.parameterVariables.begin(), graph.parameterVariables.end());
    }

    std::vector<std::string> run() {
        require(!graph_.has(Property::Resolved) || (graph_.tiles && !graph_.loopingWorkgroup),
                "tile numbers dangle once resolved");
        visitScope(ControlGraph::root(), {});
        return std::move(faults_);
    }

private:
    struct Context {
        bool inLoop = false;
        bool divergent = false;
    };

    void require(bool holds, std::string_view fault) {
        if (!holds)
            faults_.push_back(fmt::format("{}: {}", labelOf(graph_, current_), fault));
    }

    bool mayDangle(const Variable& v) const {
        if (graph_.has(Property::Resolved) || v.origin != Origin::Dimension)
            return false;
        const DimensionId id{v.id};
        const Dimension::Kind kind = graph_.coordinates[id].kind;
        return kind == Dimension::Kind::MacroTileNumber || kind == Dimension::Kind::Item ||
               id == graph_.loopingWorkgroup;
    }

    void use(const Expr& e) {
        walk(e, [&](const Expr& node) {
            if (node.time() != Time::Kernel || !checked_.insert(node).second)
                return false;
            if (const Variable* v = node.asVariable(); v && !variables_.contains(node) && !mayDangle(*v))
                require(false, fmt::format("'{}' is not defined here", v->name));
            return true;
        });
    }

    void useInputs(OperationId id) {
        for (const Expr& e : expressionsOf(graph_.control[id]))
            use(graph_.has(Property::Resolved) ? e : walker_.resolve(e));
        if (graph_.has(Property::Resolved) || graph_.control.find<op::ForLoop>(id))
            return;
        for (const Mapper::Tie& tie : graph_.mapper.ties(id)) {
            if (tie.role != Mapper::Role::Within)
                use(walker_.index(tie.dimension));
            use(walker_.guard(tie.dimension));
        }
    }

    void define(const Expr& variable, std::vector<Expr>& scope) {
        // Transforms remember what they know of a variable from one scope to the next.
        const bool isNew = variables_.insert(variable).second;
        require(isNew && variable.asVariable() && everDefined_.insert(variable).second,
                fmt::format("'{}' is defined twice", toString(variable)));
        if (isNew)
            scope.push_back(variable);
    }

    void visitScope(OperationId parent, Context context) {
        std::vector<Expr> scope;
        std::vector<StorageId> declared;
        if (const Expr counter = resultOf(graph_.control[parent]))
            define(counter, scope);
        for (const OperationId id : graph_.control.body(parent)) {
            current_ = id;
            const Operation& operation = graph_.control[id];
            useInputs(id);
            if (const op::Place* place = placeOf(operation))
                verifyPlace(*place);
            std::visit([&](const auto& o) { verifyKind(o, context); }, operation);

            const bool isLoop = std::holds_alternative<op::ForLoop>(operation);
            if (isLoop && std::get<op::ForLoop>(operation).reducesApart)
                visitApart(id, context, scope);
            else if (isLoop || std::holds_alternative<op::Conditional>(operation))
                visitScope(id, {context.inLoop || isLoop, context.divergent || divergence_.diverges(id)});
            else if (std::holds_alternative<op::Function>(operation))
                visitScope(id, {false, context.divergent});
            else if (const auto* declare = std::get_if<op::Declare>(&operation))
                require(storages_.insert(declared.emplace_back(declare->storage)).second, "it is declared twice");
            else if (const auto* fold = std::get_if<op::Fold>(&operation))
                reducing_.insert(reducing_.end(), fold->results.begin(), fold->results.end());
            else
                for (const Expr& result : resultsOf(operation))
                    define(result, scope);

            if (const auto* loop = graph_.control.find<op::ForLoop>(parent); !loop || !loop->reduces)
                for (const Expr& result : std::exchange(reducing_, {}))
                    define(result, scope);
        }
        for (const Expr& variable : scope)
            variables_.erase(variable);
        for (const StorageId storage : declared)
            storages_.erase(storage);
        checked_.clear();
    }

    void visitApart(OperationId loop, Context context, std::vector<Expr>& scope) {
        const std::vector<Expr> outer = std::exchange(reducing_, {});
        visitScope(loop, context);
        for (const Expr& result : std::exchange(reducing_, outer))
            define(result, scope);
    }

    static bool isIndex(const Expr& e) { return e && e.type().isIndex; }
    static bool isCondition(const Expr& e) { return e && e.type() == DataType::Bool; }

    void verifyPlace(const op::Place& place) {
        require(storages_.contains(place.storage), "its storage is not declared here");
        require(isIndex(place.offset) ||
                    (!graph_.has(Property::Resolved) && graph_.mapper.find(current_, Mapper::Role::Address)),
                "it has no address");
        require(isCondition(place.guard), "its guard is not a condition");
        require(bool(place.firstLane) == bool(place.endLane), "its range of lanes has only one end");
    }

    void verifyElement(const Expr& value, const op::Place& place) {
        require(value && !value.type().isIndex && value.type().element == graph_[place.storage].type,
                "its type is not that of its storage");
    }

    void verifyKind(const op::ForLoop& loop, Context /*context*/) {
        require(isIndex(loop.variable) && isIndex(loop.begin) && isIndex(loop.step) && (!loop.end || isIndex(loop.end)),
                "its bounds are not indices");
        if (loop.kind == op::ForLoop::Kind::Unrolled || loop.kind == op::ForLoop::Kind::Vectorised)
            require(loop.end && loop.end.asInteger(), "its extent is not a constant");
        require(!graph_.has(Property::Resolved) || loop.kind != op::ForLoop::Kind::Parallel, "no work-items took it");
    }
    void verifyKind(const op::Conditional& o, Context /*context*/) {
        require(isCondition(o.condition), "it has no condition");
    }
    void verifyKind(const op::Leave& leave, Context context) {
        require(isCondition(leave.condition), "it has no condition");
        require(context.inLoop, "it is in no loop");
    }
    void verifyKind(const op::Assign& assign, Context /*context*/) {
        if (assign.value)
            require(assign.value.type() == assign.result.type(), "its type is not that of its value");
        else
            require(!graph_.has(Property::Resolved) && graph_.mapper.find(current_, Mapper::Role::Defines),
                    "it has no value");
    }
    void verifyKind(const op::Load& load, Context /*context*/) { verifyElement(load.result, load.place); }
    void verifyKind(const op::Store& store, Context /*context*/) { verifyElement(store.value, store.place); }
    void verifyKind(const op::Update& update, Context /*context*/) { verifyElement(update.value, update.place); }
    void verifyKind(const op::Fold& fold, Context /*context*/) {
        const auto fits = [&](const FoldState& state) {
            return std::ranges::equal(state, fold.results, {}, &Expr::type, &Expr::type);
        };
        require(fits(fold.init) && fold.terms.front().type() == fold.init.front().type() &&
                    fits(advance(fold, fold.init)),
                "its type is not that of its value");
    }
    void verifyKind(const op::Dot& dot, Context /*context*/) {
        for (const op::TileView& tile : {dot.sums, dot.left, dot.right})
            require(storages_.contains(tile.storage), "one of its tiles is not declared here");
        require(graph_[dot.left.storage].type == graph_[dot.right.storage].type, "its factors have different types");
    }

    void verifyKind(const op::Barrier& /*barrier*/, Context context) {
        require(!context.divergent, "whether it is reached depends on the work-item");
    }
    template <class Other>
    void verifyKind(const Other& /*other*/, Context /*context*/) {}

    const KernelGraph& graph_;
    IndexWalker walker_;
    Divergence divergence_;
    OperationId current_ = ControlGraph::root();
    std::unordered_set<Expr> variables_;
    std::unordered_set<Expr> everDefined_;
    std::set<StorageId> storages_;
    /// Results that come into scope when their loops end.
    std::vector<Expr> reducing_;
    /// Nodes already looked at since a scope last ended.
    std::unordered_set<Expr> checked_;
    std::vector<std::string> faults_;
};

} // namespace

std::vector<std::string> verify(const KernelGraph& graph) {
    // The rest walks the coordinate graph, and so needs it whole.
    std::vector<std::string> faults = verifyCoordinates(graph.coordinates);
    if (faults.empty())
        faults = ControlVerifier(graph).run();
    return faults.empty() ? verifyProperties(graph) : faults;
}

} // namespace tileroll
