#include "lowering/path_builder.hpp"

#include "transforms/block.hpp"

#include <tileroll/unstable/loops.hpp>

#include <algorithm>
#include <unordered_set>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

class PathBuilder {
public:
    PathBuilder(KernelGraph& graph, const Section& section, TensorForm form, const FixedSizes& sizes, Path& path)
        : graph_(graph), section_(section), form_(form), sizes_(sizes), path_(path) {}

    void build() {
        std::vector<OperationId> prologue;
        for (const Read& size : section_.sizes) {
            const Expr stored = graph_.local(size.result.asVariable()->name + "_stored", DataType::I64);
            prologue.push_back(addAccess(op::Load{stored, {}}, size.access));
            prologue.push_back(
                graph_.control.add(op::Assign{renameSize(size.result, stored), cast(Type::index(), stored)}));
        }
        const std::vector<DimensionId> loops = addAxes(section_.axes, true);
        for (const Expr& axis : section_.axes)
            for (const Expr& factor : factorsOf(extentOf(axis)))
                positive_.insert(factor);

        std::vector<OperationId> body;
        for (const Pass& pass : section_.passes)
            std::ranges::copy(addPass(pass), std::back_inserter(body));
        const DimensionId once = graph_.coordinates.add(Dimension::Kind::ForLoop, std::string(topLoopName), 1);
        path_.top = graph_.addLoop(once, Kind::Serial, nest(loops, Kind::Parallel, false, body));

        prologue.insert(prologue.begin(), declarations_.begin(), declarations_.end());
        prologue.push_back(path_.top);
        path_.root = graph_.control.add(op::Conditional{path_.chosen}, prologue);
    }

private:
    /// Gives the dimensions to loop over.
    std::vector<DimensionId> addAxes(const std::vector<Expr>& axes, bool atLeastOne, bool inOrder = false) {
        std::vector<DimensionId> loops;
        for (const Expr& axis : axes) {
            if (translate_(extentOf(axis)) == Expr(1)) {
                variables_[axis] = 0;
                continue;
            }
            const std::string& name = axis.asVariable()->name;
            const Axis* star =
                form_.strides == TensorForm::Strides::Dense || inOrder ? nullptr : starOfSize(extentOf(axis));
            if (!star) {
                loops.push_back(graph_.coordinates.add(Dimension::Kind::Axis, name, translate_(extentOf(axis))));
                variables_[axis] = graph_.coordinates.variable(loops.back());
                continue;
            }
            // Its last axis gets a loop of its own, so that the others are found once per row.
            Expr rows = 1;
            for (int i = 0; i + 1 < maxAxes; ++i)
                rows = rows * starSize(*star, i);
            const Expr length = starSize(*star, maxAxes - 1);
            loops.push_back(graph_.coordinates.add(Dimension::Kind::Axis, name + "_row", rows));
            variables_[axis] = graph_.coordinates.variable(loops.back()) * length;
            loops.push_back(graph_.coordinates.add(Dimension::Kind::Axis, name, length));
            variables_[axis] = variables_[axis] + graph_.coordinates.variable(loops.back());
            starTotals_[star->size] = rows * length;
            addStarParts(*star, graph_.coordinates.derive(variables_[axis]), loops.end()[-2], loops.back());
        }
        if (loops.empty() && atLeastOne)
            loops.push_back(graph_.coordinates.add(Dimension::Kind::Axis, "only", 1));
        axes_.insert(axes_.end(), loops.begin(), loops.end());
        return loops;
    }

    const Axis* starOfSize(const Expr& size) const {
        for (const Buffer& buffer : graph_.buffers)
            for (const Axis& axis : buffer.shape)
                if (!axis.star.empty() && axis.size == size && !buffer.isTemporary())
                    return &axis;
        return nullptr;
    }

    std::vector<OperationId> nest(const std::vector<DimensionId>& loops, Kind kind, bool reduces,
                                  std::vector<OperationId> body) {
        for (auto dimension = loops.rbegin(); dimension != loops.rend(); ++dimension) {
            body = {graph_.addLoop(*dimension, kind, body)};
            graph_.control.get<op::ForLoop>(body.front()).reduces = reduces;
        }
        return body;
    }

    std::vector<OperationId> addPass(const Pass& pass) {
        if (section_.kind == Section::Kind::Search && !pass.reductions.empty())
            return addSearch(pass);
        const std::size_t outerAxes = axes_.size();
        const bool inOrder = !pass.scans.empty() || pass.key || pass.sortedPlace;
        const std::vector<DimensionId> loops =
            addAxes(pass.axes, !pass.reductions.empty() || inOrder || section_.kind == Section::Kind::Scatter, inOrder);
        // With nothing to write, there need be no tiles.
        if (inOrder && !pass.writes.empty())
            path_.assume(less(0, atLargestSizes(graph_.coordinates[loops.front()].extent)));

        std::vector<OperationId> body;
        if (pass.sortedPlace)
            body.push_back(graph_.control.add(op::SortedPlace{rename(pass.sortedPlace)}));
        for (const Pass& scores : pass.scores) {
            body.push_back(addPass(scores).front());
            graph_.control.get<op::ForLoop>(body.back()).reducesApart = true;
        }
        addReads(pass, body);
        if (pass.key)
            body.push_back(graph_.control.add(op::SortKey{translate_(pass.key)}));
        for (const Reduction& r : pass.reductions) {
            body.push_back(graph_.control.add(foldFor(r)));
            graph_.mapper.tie(body.back(), Mapper::Role::Within, axes_);
        }
        for (const RunningFold& scan : pass.scans)
            body.push_back(graph_.control.add(scanFor(scan)));
        for (const Write& write : pass.writes)
            if (!translate_(write.access.condition).isFalse())
                body.push_back(addWrite(write));
        axes_.resize(outerAxes);
        return nest(loops, Kind::Serial, !pass.reductions.empty(), body);
    }

    void addReads(const Pass& pass, std::vector<OperationId>& body) {
        for (const Read& read : pass.reads) {
            const bool happens = !translate_(read.access.condition).isFalse();
            const Expr result = happens ? rename(read.result) : variables_[read.result] = zero(read.result.type());
            if (happens)
                body.push_back(addAccess(op::Load{result, {}}, read.access));
        }
    }

    OperationId addWrite(const Write& write) {
        const Expr value = translate_(write.value);
        Operation operation = op::Store{value, {}};
        if (write.combine) {
            const auto row = std::ranges::find_if(write.access.index, [](const Expr& position) {
                return std::ranges::any_of(variablesOf(position),
                                           [](const Expr& v) { return v.asVariable()->origin == Origin::Local; });
            });
            operation =
                op::Update{value, {}, *write.combine, row == write.access.index.end() ? Expr() : translate_(*row)};
            graph_[storageFor(write.access)].isReadBack = true;
        }
        const OperationId id = addAccess(std::move(operation), write.access);
        graph_.mapper.tie(id, Mapper::Role::Within, axes_);
        return id;
    }

    /// Its steps depend on each other, so it is a plain loop around a register.
    std::vector<OperationId> addSearch(const Pass& pass) {
        const Reduction& search = pass.reductions.front();
        const std::vector<DimensionId> loops = addAxes(pass.axes, true, true);
        axes_.pop_back();
        Block whole(graph_);
        const StorageId count = whole.declare(search.soFar.asVariable()->name, search.init.front());
        std::vector body{graph_.addLoad(rename(search.soFar), count, 0)};
        addReads(pass, body);
        body.push_back(graph_.addStore(count, 0, translate_(search.soFar + search.terms.front())));
        whole.add(nest(loops, Kind::Serial, false, body).front());
        whole.add(graph_.addLoad(rename(search.result), count, 0));
        return whole.operations();
    }

    op::Scan scanFor(const RunningFold& given) {
        op::Scan scan{{}, given.kind};
        for (std::size_t part = 0; part < given.results.size(); ++part) {
            scan.starts.push_back(translate_(given.starts[part]));
            scan.terms.push_back(translate_(given.terms[part]));
            scan.results.push_back(rename(given.results[part]));
        }
        return scan;
    }

    op::Fold foldFor(const Reduction& reduction) {
        const FoldRule& rule = ruleOf(reduction.kind);
        op::Fold fold{.results = {},
                      .kind = reduction.kind,
                      .init = reduction.init,
                      .left = translate_(reduction.left),
                      .right = translate_(reduction.right)};
        for (const Expr& term : reduction.terms)
            fold.terms.push_back(translate_(term));
        const std::string& name = reduction.result.asVariable()->name;
        for (const std::string_view part : rule.parts)
            fold.results.push_back(graph_.local(part.empty() ? name : name + "_" + std::string(part),
                                                fold.init[fold.results.size()].type()));
        variables_[reduction.result] = rule.finish(fold.results);
        return fold;
    }

    Expr rename(const Expr& local) { return variables_[local] = graph_.local(local.asVariable()->name, local.type()); }

    /// Each path reads a size for itself, into a variable of its own.
    Expr renameSize(const Expr& size, const Expr& stored) {
        Variable own = *size.asVariable();
        own.id = stored.asVariable()->id;
        own.lowest = substitute(own.lowest, variables_);
        own.highest = substitute(own.highest, variables_);
        return variables_[size] = variable(own);
    }

    OperationId addAccess(Operation operation, const Access& access) {
        std::vector<Expr> index;
        for (const Expr& position : access.index)
            index.push_back(translate_(position));
        *placeOf(operation) = {storageFor(access), {}, translate_(access.condition) & isNotEmpty(access)};
        const OperationId id = graph_.control.add(std::move(operation));
        graph_.mapper.tie(id, Mapper::Role::Address, addressFor(access.buffer, index));
        return id;
    }

    /// The bounds of a remainder or a clamped index hold only if there is something to index.
    Expr isNotEmpty(const Access& access) {
        Expr holds = boolean(true);
        const auto require = [&](const Expr& size) {
            for (const Expr& factor : factorsOf(size))
                if (!positive_.contains(factor))
                    holds = holds & less(0, factor);
        };
        for (std::size_t axis = 0; axis < access.index.size(); ++axis) {
            walk(access.index[axis], [&](const Expr& e) {
                if (e.time() != Time::Kernel || !e.type().isIndex)
                    return false;
                if (e.op() == Op::FloorDiv || e.op() == Op::Mod)
                    require(e.operand(1));
                if (e.op() == Op::Mod || e.op() == Op::Min || e.op() == Op::Max)
                    require(graph_.buffers[access.buffer].shape[axis].size);
                return true;
            });
        }
        return translate_(holds);
    }

    StorageId storageFor(const Access& access) {
        const auto [known, isNew] = storages_.try_emplace({access.buffer, access.type});
        if (isNew) {
            const Buffer& buffer = graph_.buffers[access.buffer];
            known->second = graph_.addStorage({.name = buffer.name, .type = access.type, .buffer = access.buffer});
            declarations_.push_back(graph_.control.add(op::Declare{known->second, addressOf(buffer, access.buffer)}));
        }
        return known->second;
    }

    DimensionId addressFor(int id, const std::vector<Expr>& index) {
        const Buffer& buffer = graph_.buffers[id];
        const bool dense = form_.strides == TensorForm::Strides::Dense || buffer.isTemporary();
        std::vector<DimensionId> inputs;
        Join join;
        const auto addInput = [&](DimensionId input, const Expr& stride, const Expr& size) {
            inputs.insert(inputs.begin(), input);
            join.strides.insert(join.strides.begin(), stride);
            join.sizes.insert(join.sizes.begin(), size);
        };
        int strides = strideCount(buffer);
        const auto nextStride = [&] {
            const bool isUnit =
                --strides == unitAxisOf(buffer, form_) && form_.strides == TensorForm::Strides::ContiguousRows;
            return isUnit ? 1 : strideOf(buffer, id, strides);
        };

        Expr rowMajor = 1;
        for (std::size_t i = index.size(); i-- > 0;) {
            const Axis& axis = buffer.shape[i];
            const DimensionId position = graph_.coordinates.derive(index[i]);
            if (dense || axis.star.empty()) {
                addInput(position, dense ? rowMajor : nextStride(), boundOf(axis.size));
                rowMajor = rowMajor * translate_(axis.size);
                continue;
            }
            addInput(position, 0, boundOf(axis.size));
            const std::vector<DimensionId>& parts = starParts(axis, position);
            for (auto part = parts.rbegin(); part != parts.rend(); ++part)
                addInput(*part, nextStride(), {});
        }
        // Each item has its own base address.
        if (const auto item = graph_.sections[path_.section].item; item && buffer.perItem)
            addInput(*item, 0, {});
        const DimensionId address = graph_.coordinates.add(Dimension::Kind::Address, buffer.name);
        graph_.coordinates.connect(std::move(join), std::move(inputs), {address});
        return address;
    }

    Expr boundOf(const Expr& size) { return starTotals_.contains(size) ? starTotals_.at(size) : translate_(size); }

    const std::vector<DimensionId>& starParts(const Axis& star, DimensionId position) {
        if (!starParts_.contains({star.star, position}))
            addStarParts(star, position, position, std::nullopt);
        return starParts_.at({star.star, position});
    }

    /// The star's axes at `position`. `source` is cut into them all, but for a `last` that is known.
    void addStarParts(const Axis& star, DimensionId position, DimensionId source, std::optional<DimensionId> last) {
        std::vector<DimensionId> parts;
        for (int i = 0; i < maxAxes - int(last.has_value()); ++i)
            parts.push_back(
                graph_.coordinates.add(Dimension::Kind::Linear, star.star + std::to_string(i), starSize(star, i)));
        graph_.coordinates.connect(Tile{}, {source}, parts);
        if (last)
            parts.push_back(*last);
        starParts_[{star.star, position}] = parts;
    }

    Expr translateVariable(const Expr& e) const {
        const Variable* v = e.asVariable();
        if (v && v->origin == Origin::TypeOf && !form_.anyType)
            return int(graph_.buffers[v->id].types.front());
        return v && variables_.contains(e) ? variables_.at(e) : fixedValueOf(e, sizes_);
    }

    KernelGraph& graph_;
    const Section& section_;
    TensorForm form_;
    const FixedSizes& sizes_;
    Path& path_;
    /// From the section's variables to the graph's.
    Substitution variables_;
    Rewriter translate_{[this](const Expr& e, Rewriter&) { return translateVariable(e); }};
    /// Those of the section and the current pass.
    std::vector<DimensionId> axes_;
    /// Sizes that are at least 1 wherever there is a tile.
    std::unordered_set<Expr> positive_;
    Substitution starTotals_;
    std::map<std::pair<std::string, DimensionId>, std::vector<DimensionId>> starParts_;
    std::map<std::pair<int, DataType>, StorageId> storages_;
    std::vector<OperationId> declarations_;
};

} // namespace

void buildPath(KernelGraph& graph, const Section& section, TensorForm form, const FixedSizes& sizes, Path& path) {
    PathBuilder(graph, section, form, sizes, path).build();
}

int unitAxisOf(const Buffer& buffer, TensorForm form) {
    const int count = strideCount(buffer);
    if (buffer.role == Buffer::Role::Output || buffer.shape.size() != form.transposedRank ||
        count != std::ssize(buffer.shape))
        return count - 1;
    return count >= 4 ? 1 : count - 2;
}

int strideCount(const Buffer& buffer) {
    int count = 0;
    for (const Axis& axis : buffer.shape)
        count += axis.star.empty() ? 1 : maxAxes;
    return count;
}

} // namespace tileroll
