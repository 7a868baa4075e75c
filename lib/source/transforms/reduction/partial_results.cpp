#include "transforms/reduction/partial_results.hpp"

#include "transforms/reduction/fold_state.hpp"

#include <algorithm>
#include <utility>

namespace tileroll {
namespace {

class PartialResults {
public:
    PartialResults(KernelGraph& graph, const Path& path, const ChunkedReduction& reduction)
        : graph_(graph), path_(path), reduction_(reduction), always_(graph), several_(graph), last_(graph) {
        for (const DimensionId number : reduction.chunkNumbers) {
            // An empty row still has a tile, which stores the identity.
            const Expr count = max(atLargestSizes(graph.coordinates[number].extent), 1);
            graph.coordinates.setExtent(number, count);
            chunk_ = chunk_ * count + graph.coordinates.variable(number);
            chunks_ = chunks_ * count;
        }
    }

    void build() {
        const Expr hasSeveral = less(1, chunks_);
        if (hasSeveral.isFalse())
            return;
        std::vector<OperationId> epilogue = graph_.control.body(*graph_.control.parent(reduction_.loop));
        epilogue.erase(epilogue.begin(), std::ranges::find(epilogue, reduction_.loop) + 1);

        Block results(graph_);
        for (const OperationId reduce : graph_.control.all<op::Fold>(reduction_.loop))
            publish(graph_.control.get<op::Fold>(reduce), results);
        const StorageId finishes = always_.declare("finishes", integer(DataType::I32, 1), true);
        const StorageId counters = temporary("arrivals", DataType::I64, extentOf(reduction_.group), true);
        const Expr counter = graph_.coordinates.variable(reduction_.group);
        const Expr isLast = equal(takeTicket(graph_, several_, counters, counter), chunks_ - 1);
        last_.store(counters, zero(DataType::I64), counter).place.guard = isFirstWorkitem(graph_);
        several_.store(finishes, cast(DataType::I32, isLast));
        several_.add(op::Conditional{isLast}, last_);
        always_.add(op::Conditional{hasSeveral}, several_);

        for (const OperationId operation : epilogue)
            results.add(operation);
        always_.add(op::Conditional{apply(Op::NotEqual, {always_.load(finishes), zero(DataType::I32)})}, results);
        graph_.control.insertAfter(reduction_.loop, always_.operations());
    }

private:
    Expr extentOf(DimensionId dimension) const { return atLargestSizes(graph_.coordinates[dimension].extent); }
    Expr lanes() const { return reduction_.lane ? extentOf(*reduction_.lane) : 1; }

    Expr slot(const Expr& chunk) const {
        const Expr lane = reduction_.lane ? graph_.coordinates.variable(*reduction_.lane) : 0;
        return (graph_.coordinates.variable(reduction_.row) * chunks_ + chunk) * lanes() + lane;
    }

    StorageId temporary(const std::string& name, DataType type, const Expr& size, bool zeroed) {
        const auto [storage, declare] =
            graph_.addTemporary({.name = name,
                                 .role = zeroed ? Buffer::Role::ZeroedTemporary : Buffer::Role::Temporary,
                                 .perItem = graph_.sections[path_.section].item.has_value(),
                                 .types = {type},
                                 .shape = {{select(graph_.condition & path_.chosen & less(1, chunks_), size, 0)}}});
        several_.add(declare);
        return storage;
    }

    /// Stores the chunk's result, and has `results` define the whole one in its place.
    void publish(op::Fold& fold, Block& results) {
        const FoldState whole = std::exchange(fold.results, renamedState(graph_, fold.results, "_chunk"));
        const StateStorage total(always_, whole, "_total");
        total.store(always_, fold.results);
        std::vector<StorageId> parts;
        for (const Expr& part : whole)
            parts.push_back(temporary(part.asVariable()->name + "_partials", part.type().element,
                                      extentOf(reduction_.row) * chunks_ * lanes(), false));
        const StateStorage partials(std::move(parts));
        for (const OperationId store : partials.store(several_, fold.results, slot(chunk_)))
            if (reduction_.position)
                placeOf(graph_.control[store])->guard = equal(graph_.coordinates.variable(*reduction_.position), 0);
        FoldState merged = foldPartials(fold, partials);
        for (std::size_t part = 0; part < whole.size(); ++part)
            merged[part] = cast(whole[part].type(), merged[part]);
        total.store(last_, merged);
        total.loadInto(graph_, results, whole);
    }

    FoldState foldPartials(op::Fold fold, const StateStorage& partials) {
        const DimensionId chunk = graph_.coordinates.add(Dimension::Kind::Axis, "chunk", chunks_);
        Block body(graph_);
        fold.terms = partials.load(body, slot(graph_.coordinates.variable(chunk)));
        for (const OperationId load : body.operations())
            graph_.control.get<op::Load>(load).coherent = true;
        if (rounds(fold)) {
            fold.terms = widenedState(fold.terms);
            fold.init = widenedState(fold.init);
        }
        for (std::size_t part = 0; part < fold.results.size(); ++part)
            fold.results[part] = graph_.local(fold.results[part].asVariable()->name + "s", fold.init[part].type());
        fold.merges = true;
        fold.left = fold.right = Expr();
        graph_.mapper.tie(body.add(fold), Mapper::Role::Within, chunk);

        OperationId loop = graph_.addLoop(chunk, op::ForLoop::Kind::Serial, body.operations());
        graph_.control.get<op::ForLoop>(loop).reduces = true;
        if (reduction_.position) {
            graph_.control.add(op::Kernel{}, {loop}); // a split needs a parent
            const SplitLoops loops = split(graph_, loop, fold.workitems);
            bind(graph_, loops.inner, *reduction_.position);
            loop = loops.outer;
        }
        last_.add(loop);
        return fold.results;
    }

    KernelGraph& graph_;
    const Path& path_;
    const ChunkedReduction& reduction_;
    Expr chunk_ = 0;
    Expr chunks_ = 1;
    /// For every tile; for one of several chunks; for the last of those to arrive.
    Block always_;
    Block several_;
    Block last_;
};

} // namespace

void combinePartialResults(KernelGraph& graph, const Path& path, const ChunkedReduction& reduction) {
    PartialResults(graph, path, reduction).build();
}

} // namespace tileroll
