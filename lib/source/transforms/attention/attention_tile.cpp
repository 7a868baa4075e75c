#include "transforms/attention/attention_tile.hpp"
#include "transforms/distribute/tile_numbering.hpp"

#include <algorithm>
#include <map>

namespace tileroll {
namespace {

// A range of keys starts at a multiple of this, so that vectors along the keys stay aligned.
constexpr int keyGrain = 16;
// Fewer keys are not worth a workgroup's merging.
constexpr int fewestKeysPerShare = 512;

Expr lowestOf(DataType type) {
    return ruleOf(ReduceKind::Max).init(type).front();
}

/// While every exponent is -inf the terms must be 0, and not NaN.
Expr shiftFor(const Expr& top) {
    return select(equal(top, lowestOf(top.type().element)), zero(top.type()), top);
}

Expr named(KernelGraph& graph, Block& block, std::string name, const Expr& value) {
    Expr variable = graph.local(std::move(name), value.type());
    block.add(op::Assign{variable, value});
    return variable;
}

} // namespace

Block AttentionTile::build() {
    const Shares shares = numberTiles();
    Block tile(graph_);
    declareTiles(tile);
    declareStates(tile);
    const KeyRange range = findKeys(tile, shares);
    inSteps(graph_, tile, "keys", range.end - range.first, extentOf(nest_.keys), blockKeys_,
            [&](Block& body, const Expr& start) {
                const Span keys = spanOf(range.first + start, blockKeys_, range.end, blockKeys_);
                when(graph_, body, isAnyKeySeen(body, keys), [&](Block& seen) { addBlock(seen, range, keys); });
            });
    if (shares.count == Expr(1))
        finish(tile);
    else
        mergeShares(tile, shares);
    return tile;
}

AttentionTile::Shares AttentionTile::numberTiles() {
    // Under a causal mask the last rows cost most, and should not be left until the end.
    const Expr fromEnd = cutIntoTiles(graph_, path_, nest_.rows, height_);
    const DimensionId rowTile = path_.tileNumbers.back();
    const DimensionId reversed =
        graph_.coordinates.add(Dimension::Kind::MacroTileNumber, "row_tile", extentOf(rowTile));
    graph_.coordinates.connect(Affine{-1, extentOf(rowTile) - 1}, {rowTile}, {reversed});
    rows_ = spanOf(mask_.ends.empty() ? fromEnd : graph_.coordinates.variable(reversed) * height_, height_,
                   extentOf(nest_.rows), height_);
    columns_ = spanOf(cutIntoTiles(graph_, path_, nest_.columns, width_), width_, extentOf(nest_.columns), width_);

    Shares shares{.tiles = tilesOf(graph_, path_)};
    if ((shares.tiles * extentOf(nest_.keys)).time() > Time::Plan)
        return {};
    const Expr all = graph_.sections[path_.section].item ? apply(Op::ItemSum, {shares.tiles}) : shares.tiles;
    if (mostOf(nest_.keys) < 2 * fewestKeysPerShare)
        return {};
    shares.count =
        max(min(floorDiv(workgroupLimit(), max(all, 1)), floorDiv(extentOf(nest_.keys), fewestKeysPerShare)), 1);
    for (const DimensionId number : path_.tileNumbers)
        shares.tile = shares.tile * extentOf(number) + graph_.coordinates.variable(number);
    path_.tileNumbers.push_back(
        graph_.coordinates.add(Dimension::Kind::MacroTileNumber, "share_of_keys", shares.count));
    shares.own = graph_.coordinates.variable(path_.tileNumbers.back());
    return shares;
}

void AttentionTile::declareStates(Block& tile) {
    tops_ = tile.declare(storageFor("tops", nest_.type(), false));
    repairs_ = tile.declare(storageFor("repairs", nest_.type(), false));
    for (const AttentionNest::RowFold& fold : nest_.folds)
        states_.push_back(
            tile.declare(storageFor(fold.result.asVariable()->name + "_so_far", fold.init.type().element, false)));
    for (std::size_t product = 0; product < nest_.scores.size(); ++product)
        areStaged_.push_back(tile.declare("has_queries", zero(DataType::I32)));
    forEachRow(tile, [&](Block& body, const Row& row) {
        body.store(tops_, lowestOf(nest_.type()), row.slot);
        for (std::size_t n = 0; n < states_.size(); ++n)
            body.store(states_[n], nest_.folds[n].init, row.slot);
    });
    if (results_)
        forEachResult(tile, [&](Block& body, const Expr& offset, int lanes, const StateOfRows&) {
            body.store(*results_, zero(Type(nest_.type(), lanes)), offset);
        });
}

Expr AttentionTile::evaluate(Block& block, const Expr& wanted, const Row& row, const Expr& key,
                             const Substitution& known) {
    Cloner cloner(graph_);
    cloner.rename(nest_.rows, positionAlong(graph_, nest_.rows, rows_.first + row.index));
    cloner.rename(nest_.keys, positionAlong(graph_, nest_.keys, key));

    for (const auto& [variable, value] : known)
        cloner.rename(variable, value);
    for (const OperationId load : nest_.computationOf(graph_, {wanted}).loads)
        block.add(cloner(load));
    return cloner(wanted);
}

AttentionTile::KeyRange AttentionTile::findKeys(Block& tile, const Shares& shares) {
    const Expr keys = extentOf(nest_.keys);
    const auto index = [&](const char* name, const Expr& value, const Expr& highest) {
        Expr variable = graph_.local(name, Type::index(), 0, highest);
        tile.add(op::Assign{variable, value});
        return variable;
    };
    // The least and the greatest of each row's tightest bound.
    const auto extremes = [&](const std::vector<Expr>& bounds, bool areFirsts) -> std::pair<Expr, Expr> {
        Expr tightest = areFirsts ? Expr(0) : keys;
        if (bounds.empty())
            return {tightest, tightest};
        for (const Expr& bound : bounds)
            tightest = areFirsts ? max(tightest, bound) : min(tightest, bound);
        const Expr clamped = cast(DataType::I64, areFirsts ? min(tightest, keys) : max(tightest, 0));
        const StorageId least = tile.declare("least_bound", cast(DataType::I64, keys)),
                        greatest = tile.declare("greatest_bound", zero(DataType::I64));
        const bool varies =
            nest_.computationOf(graph_, {clamped}).uses.contains(graph_.coordinates.variable(nest_.rows));
        inSteps(graph_, tile, "row", varies ? rows_.count : 1, height_, 1, [&](Block& body, const Expr& i) {
            const Expr bound = evaluate(body, clamped, {i, 0}, 0, {});
            body.store(least, min(body.load(least), bound));
            body.store(greatest, max(body.load(greatest), bound));
        });
        return {cast(Type::index(), tile.load(least)), cast(Type::index(), tile.load(greatest))};
    };
    const auto [first, firstOfAll] = extremes(mask_.firsts, true);
    auto [endOfAll, end] = extremes(mask_.ends, false);
    Expr grains = floorDiv(first, keyGrain);
    if (shares.count != Expr(1)) {
        const Expr each = index("grains_per_share", ceilDiv(max(ceilDiv(end, keyGrain) - grains, 0), shares.count), {});
        grains = grains + shares.own * each;
        end = min(end, (grains + each) * keyGrain);
    }
    return {grains == Expr(0) ? grains : index("first_grain", grains, {}) * keyGrain,
            end == keys ? keys : index("end_of_keys", end, keys), firstOfAll, endOfAll};
}

Expr AttentionTile::isAnyKeySeen(Block& block, const Span& keys) {
    if (mask_.rest.isTrue())
        return mask_.rest;
    const StorageId seen = block.declare(storageFor("seen", DataType::I32, false));
    forEachRow(block, [&](Block& ofRow, const Row& row) {
        const StorageId any = ofRow.declare("any_key", zero(DataType::I32));
        forEachKeys(ofRow, row, keys, [&](Block& body, const std::vector<Key>& some) {
            for (const Key& key : some) {
                const Expr counts = evaluate(body, mask_.rest, row, keys.first + key.index, {});
                body.store(any, body.load(any) | cast(DataType::I32, counts & less(key.index, keys.count)));
            }
        });
        ofRow.store(seen, select(less(row.index, rows_.count), ofRow.load(any), zero(DataType::I32)), row.slot);
    });
    return isAnySeen(block, seen);
}

void AttentionTile::forEachDepthBlock(Block& block, std::size_t product, int size,
                                      const std::function<void(Block&, const Span&)>& fill) {
    // Scores of no depth are still zero.
    const Expr depth = extentOf(nest_.scores[product].keys.depth);
    inSteps(graph_, block, "head", max(depth, 1), max(depth, 1), size,
            [&](Block& body, const Expr& start) { fill(body, spanOf(start, size, depth, size)); });
}

void AttentionTile::stageQueries(Block& block, std::size_t product, int size,
                                 const std::function<void(Block&)>& stage) {
    when(graph_, block, equal(block.load(areStaged_[product]), zero(DataType::I32)), [&](Block& body) {
        stage(body);
        body.store(areStaged_[product],
                   cast(DataType::I32, lessEqual(extentOf(nest_.scores[product].keys.depth), size)));
    });
}

Substitution AttentionTile::loadScores(Block& block, const std::vector<StorageId>& scores, const Key& key) const {
    Substitution loaded;
    for (std::size_t n = 0; n < scores.size(); ++n)
        loaded.emplace(nest_.scores[n].result, block.load(scores[n], key.score));
    return loaded;
}

void AttentionTile::addBlock(Block& block, const KeyRange& range, const Span& keys) {
    const std::vector<StorageId> scores = multiplyScores(block, keys);
    const Expr isWhole =
        lessEqual(range.firstOfAll, keys.first) & lessEqual(keys.first + blockKeys_, min(range.endOfAll, range.end));
    forEachRow(block, [&](Block& ofRow, const Row& row) {
        const StorageId exponents = ofRow.declare(storageFor("exponents", nest_.type(), true));
        const StorageId top = ofRow.declare("block_top", lowestOf(nest_.type()));
        when(graph_, ofRow, isWhole, [&](Block& body) { foldPlainly(body, row, keys, scores, exponents, top, true); });
        when(graph_, ofRow, logicalNot(isWhole),
             [&](Block& body) { foldPlainly(body, row, keys, scores, exponents, top, false); });
        weigh(ofRow, row, keys, scores, exponents,
              nest_.exponent ? raiseTop(ofRow, row, acrossRow(ofRow, ReduceKind::Max, ofRow.load(top))) : Expr());
    });
    if (!nest_.values)
        return;
    if (nest_.values->isRepaired)
        forEachResult(block, [&](Block& body, const Expr& offset, int lanes, const StateOfRows& ofRows) {
            body.store(*results_, loadLanes(graph_, body, *results_, offset, lanes) * ofRows(body, repairs_), offset);
        });
    multiplyValues(block, {graph_, nest_.values->factor, columns_, keys, range.end});
}

/// The exponents and their maximum, and the folds that need no repair.
void AttentionTile::foldPlainly(Block& block, const Row& row, const Span& keys, const std::vector<StorageId>& scores,
                                StorageId exponents, StorageId top, bool isWhole) {
    const auto fold = [&](ReduceKind kind, const Expr& term, const Expr& init, StorageId state) {
        forEachKeys(block, row, keys, [&](Block& body, const std::vector<Key>& some) {
            Expr total;
            for (const Key& key : some) {
                const Substitution known = loadScores(body, scores, key);
                const Expr wanted = isWhole ? substitute(term, mask_.settled) : term;
                const Expr value = evaluate(body, wanted, row, keys.first + key.index, known);
                const Expr own =
                    named(graph_, body, "term", isWhole ? value : select(less(key.index, keys.count), value, init));
                if (state == top)
                    body.store(exponents, own, key.slot);
                total = total ? combine(kind, total, own) : own;
            }
            body.store(state, combine(kind, body.load(state), total));
        });
    };
    if (nest_.exponent)
        fold(ReduceKind::Max, nest_.exponent, lowestOf(nest_.type()), top);
    for (std::size_t n = 0; n < states_.size(); ++n) {
        const AttentionNest::RowFold& plain = nest_.folds[n];
        if (plain.kind == ReduceKind::LogSumExp)
            continue;
        const StorageId partial = block.declare("of_block", plain.init);
        fold(plain.kind, plain.term, plain.init, partial);
        block.store(states_[n], combine(plain.kind, block.load(states_[n], row.slot), block.load(partial)), row.slot);
    }
}

/// Takes in a further maximum, and repairs the row's sums. Gives the shift of their terms from now on.
Expr AttentionTile::raiseTop(Block& block, const Row& row, const Expr& top) {
    const Expr before = block.load(tops_, row.slot), after = named(graph_, block, "top", max(before, top));
    Expr shift = named(graph_, block, "shift", shiftFor(after));
    const Expr repair = named(graph_, block, "repair", apply(Op::Exp, {before - shift}));
    block.store(tops_, after, row.slot);
    block.store(repairs_, repair, row.slot);
    for (std::size_t n = 0; n < states_.size(); ++n)
        if (nest_.folds[n].kind == ReduceKind::LogSumExp)
            block.store(states_[n], block.load(states_[n], row.slot) * repair, row.slot);
    return shift;
}

/// The terms of the repaired sums, and the weights of the values.
void AttentionTile::weigh(Block& block, const Row& row, const Span& keys, const std::vector<StorageId>& scores,
                          StorageId exponents, const Expr& shift) {
    std::map<std::size_t, StorageId> sums;
    for (std::size_t n = 0; n < states_.size(); ++n)
        if (nest_.folds[n].kind == ReduceKind::LogSumExp)
            sums.emplace(n, block.declare("of_block", nest_.folds[n].init));
    forEachKeys(block, row, keys, [&](Block& body, const std::vector<Key>& some) {
        std::vector<Expr> weights;
        for (const Key& key : some) {
            const Substitution known = loadScores(body, scores, key);
            const Expr power =
                shift ? named(graph_, body, "power", apply(Op::Exp, {body.load(exponents, key.slot) - shift})) : Expr();
            const auto termOf = [&](const Expr& weight, bool isRepaired) {
                if (isRepaired && weight.asFloat() == 1.0)
                    return power;
                const Expr value = evaluate(body, weight, row, keys.first + key.index, known);
                return select(less(key.index, keys.count), isRepaired ? power * value : value, zero(value.type()));
            };
            for (const auto& [n, sum] : sums)
                body.store(sum, body.load(sum) + termOf(nest_.folds[n].term, true));
            if (nest_.values)
                weights.push_back(termOf(nest_.values->weight, nest_.values->isRepaired));
        }
        if (nest_.values)
            storeWeights(body, row, some.front(), weights);
    });
    for (const auto& [n, sum] : sums)
        block.store(states_[n], block.load(states_[n], row.slot) + block.load(sum), row.slot);
}

/// Each share stores its states and takes a ticket. The last merges all of them in their order, so that no workgroup
/// waits and timing changes no bit.
void AttentionTile::mergeShares(Block& tile, const Shares& shares) {
    const Expr isShared = less(1, shares.count);
    Block shared(graph_), last(graph_);
    const auto temporary = [&](std::string name, Buffer::Role role, DataType type, const Expr& perTile) {
        const Expr size = select(graph_.condition & path_.chosen & isShared, shares.tiles * perTile, 0);
        const auto [storage, declare] = graph_.addTemporary({.name = std::move(name),
                                                             .role = role,
                                                             .perItem = graph_.sections[path_.section].item.has_value(),
                                                             .types = {type},
                                                             .shape = {{size}}});
        shared.add(declare);
        return storage;
    };
    std::vector<StorageId> ofRows = states_;
    ofRows.push_back(tops_);
    std::map<StorageId, StorageId> saved;
    const auto slotOf = [&](StorageId state) { return graph_[state].size * graph_.workgroupSize; };
    const auto keep = [&](StorageId state) {
        saved[state] = temporary(graph_[state].name + "_of_shares", Buffer::Role::Temporary, graph_[state].type,
                                 shares.count * slotOf(state));
    };
    const auto placeOf = [&](StorageId state, const Expr& share, const Expr& offset, int lanes) {
        return (shares.tile * shares.count + share) * slotOf(state) + offsetInWorkgroup(graph_, offset, lanes);
    };
    const auto ofShare = [&](Block& body, StorageId state, const Expr& share, const Expr& offset, int lanes) {
        return loadFromOthers(graph_, body, saved.at(state), placeOf(state, share, offset, lanes), lanes);
    };
    std::ranges::for_each(ofRows, keep);
    forEachRow(shared, [&](Block& body, const Row& row) {
        for (const StorageId state : ofRows)
            body.store(saved.at(state), body.load(state, row.slot), placeOf(state, shares.own, row.slot, 1));
        body.store(tops_, lowestOf(nest_.type()), row.slot);
        for (std::size_t n = 0; n < states_.size(); ++n)
            body.store(states_[n], nest_.folds[n].init, row.slot);
    });
    if (results_) {
        keep(*results_);
        forEachResult(shared, [&](Block& body, const Expr& offset, int lanes, const StateOfRows&) {
            body.store(saved.at(*results_), loadLanes(graph_, body, *results_, offset, lanes),
                       placeOf(*results_, shares.own, offset, lanes));
            body.store(*results_, zero(Type(nest_.type(), lanes)), offset);
        });
    }
    const StorageId arrivals = temporary("arrivals", Buffer::Role::ZeroedTemporary, DataType::I64, 1);
    const StorageId finishes = tile.declare("finishes", integer(DataType::I32, 1));
    const Expr isLast = equal(takeTicket(graph_, shared, arrivals, shares.tile), shares.count - 1);
    shared.store(finishes, cast(DataType::I32, isLast));
    last.store(arrivals, zero(DataType::I64), shares.tile).place.guard = isFirstWorkitem(graph_);
    inSteps(graph_, last, "share", shares.count, shares.count, 1, [&](Block& merge, const Expr& share) {
        const StorageId factors = merge.declare(storageFor("factors", nest_.type(), false));
        forEachRow(merge, [&](Block& body, const Row& row) {
            const Expr top = ofShare(body, tops_, share, row.slot, 1);
            const Expr factor = named(graph_, body, "factor", apply(Op::Exp, {top - raiseTop(body, row, top)}));
            body.store(factors, factor, row.slot);
            for (std::size_t n = 0; n < states_.size(); ++n) {
                const Expr own = body.load(states_[n], row.slot), other = ofShare(body, states_[n], share, row.slot, 1);
                body.store(states_[n],
                           nest_.folds[n].kind == ReduceKind::LogSumExp ? multiplyAdd(other, factor, own)
                                                                        : combine(nest_.folds[n].kind, own, other),
                           row.slot);
            }
        });
        if (results_)
            forEachResult(merge, [&](Block& body, const Expr& offset, int lanes, const StateOfRows& stateOf) {
                const Expr own = loadLanes(graph_, body, *results_, offset, lanes),
                           other = ofShare(body, *results_, share, offset, lanes);
                body.store(*results_,
                           nest_.values->isRepaired
                               ? multiplyAdd(other, stateOf(body, factors), own * stateOf(body, repairs_))
                               : own + other,
                           offset);
            });
    });
    shared.add(op::Conditional{isLast}, last);
    tile.add(op::Conditional{isShared}, shared);
    when(graph_, tile, apply(Op::NotEqual, {tile.load(finishes), zero(DataType::I32)}),
         [&](Block& body) { finish(body); });
}

void AttentionTile::addEpilogues(Block& block, const Row& row, const Expr& firstColumn,
                                 const std::function<void(const ColumnVisitor&)>& forEachColumn) {
    Substitution results;
    for (const Expr& maximum : nest_.maxima)
        results.emplace(maximum, block.load(tops_, row.slot));
    for (std::size_t n = 0; n < states_.size(); ++n) {
        const ReduceKind kind = nest_.folds[n].kind == ReduceKind::LogSumExp ? ReduceKind::Sum : nest_.folds[n].kind;
        results.emplace(nest_.folds[n].result,
                        named(graph_, block, "total", acrossRow(block, kind, block.load(states_[n], row.slot))));
    }
    const DimensionId position = positionAlong(graph_, nest_.rows, rows_.first + row.index);
    nest_.rowEpilogue.add(graph_, block, position, positionAlong(graph_, nest_.columns, columns_.first + firstColumn),
                          results);
    if (nest_.values)
        forEachColumn([&](Block& body, DimensionId column, const Expr& result) {
            results[nest_.values->result] = result;
            nest_.epilogue.add(graph_, body, position, column, results);
        });
}
} // namespace tileroll
