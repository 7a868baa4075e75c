#include "sections/fuser.hpp"

#include "sections/fuse_attention.hpp"
#include "sections/refine.hpp"
#include "sections/views.hpp"
#include "sections/wide_cats.hpp"

#include <algorithm>
#include <ranges>

namespace tileroll::sections {
namespace {

/// The uses of the last value that is pending.
std::vector<Expr> lastUses(const Store& store) {
    std::vector<Expr> uses = termsIn(rootsOf(store.assignments), Term::Pending);
    int last = 0;
    for (const Expr& use : uses)
        last = std::max(last, sourceOf(use));
    std::erase_if(uses, [&](const Expr& use) { return sourceOf(use) != last; });
    return uses;
}

/// Narrows the store from the whole of a joined axis to `extent` positions from `start`.
Store confine(Store store, Store::Piece piece, const Expr& start, const Expr& extent) {
    piece.local = store.newAxis(extent);
    if (isAxis(piece.position)) {
        store.replaceAxis(piece.position, start + piece.local, {piece.local});
        piece.position = start + piece.local;
    } else if (isAxis(piece.local)) { // the joined length is 1, and a piece has that element or nothing
        store.axes.push_back(piece.local);
    }
    store.perItem = !piece.isRest;
    store.piece = piece;
    return store;
}

} // namespace

std::vector<Draft> Fuser::draftOutput(const ir::Output& output) {
    const Buffer buffer = temporaries_[output.buffer];
    if (isEmpty(sizesOf(buffer)))
        return {};
    Store store{.perItem = buffer.perItem};
    const Index index = store.newAxes(sizesOf(buffer));
    const Expr value = inliner_.element(output.value, index);
    const Expr unchanged = cast(computeType(buffer.types[0]), load(output.buffer, buffer.types[0], index));
    if (value == unchanged && buffer.types.size() == 1)
        return {};
    store.axes = axesIn(index);
    store.assignments = {{output.buffer, index, value, {}, program_[output.value].type == DataType::F8E5M2}};
    return complete(std::move(store));
}

std::vector<Draft> Fuser::draftTemporary(int buffer) {
    const Temporaries::Contents contents = temporaries_.contentsOf(buffer);
    if (const auto* pieces = std::get_if<Temporaries::Pieces>(&contents))
        return complete(storePieces(buffer, program_.deviceSplits[pieces->split]));

    if (const auto* version = std::get_if<Temporaries::Scattered>(&contents))
        return isEmpty(program_[program_[version->scatter].operands[1]].shape)
                   ? std::vector<Draft>()
                   : complete(storeScatter(buffer, version->scatter));

    const DataType type = temporaries_[buffer].types[0];
    const auto* held = std::get_if<Temporaries::Held>(&contents);
    const auto* base = std::get_if<Temporaries::Base>(&contents);
    const ir::Value* value = held != nullptr   ? &program_[held->value]
                             : base != nullptr ? &program_[base->scatter]
                                               : nullptr;
    const std::vector<Expr> shape = value != nullptr ? value->shape : sizesOf(temporaries_[buffer]);
    if (isEmpty(shape))
        return {};
    Store store{.perItem = value != nullptr ? value->perItem : temporaries_[buffer].perItem};
    const Index index = store.newAxes(shape);
    store.axes = axesIn(index);
    if (held != nullptr)
        store.assignments = {{buffer,
                              temporaries_.placeOf(held->value, index),
                              inliner_.compute(held->value, index),
                              {},
                              inliner_.isMove(held->value)}};
    else if (base != nullptr)
        store.assignments = {{buffer,
                              temporaries_.placeOf(base->scatter, index),
                              inliner_.element(value->operands[0], index),
                              {},
                              true}};
    else
        store.assignments = {{buffer, index, load(std::get<Temporaries::Copy>(contents).buffer, type, index)}};
    return complete(std::move(store));
}

Store Fuser::storePieces(int buffer, const ir::DeviceSplit& split) {
    const DataType type = DataType::I64;
    const Expr count = program_[split.sizes].shape[0];
    const Expr length = cast(type, split.length);
    const auto asked = [&](const Expr& piece) {
        return max(zero(type), min(cast(type, inliner_.element(split.sizes, {piece})), length));
    };
    Store store;
    const Expr piece = store.newAxis(count + 1);
    const Expr own = select(less(piece, count), asked(piece), length);
    Expr before = zero(type);
    if (isAxis(piece)) {
        store = {.axes = {piece}, .outer = std::vector<Expr>(), .isClosed = true, .nextId = store.nextId};
        before = scan({ReduceKind::Sum, 0, piece, {own}, {before}}) - own;
    }
    const Expr offset = min(before, length);
    store.assignments = {{buffer, {0, piece}, min(own, length - offset)}, {buffer, {1, piece}, offset}};
    return store;
}

std::vector<Draft> Fuser::complete(Store first) {
    std::vector<Draft> drafts;
    std::vector<Store> stores{std::move(first)};
    while (!stores.empty()) {
        Store store = std::move(stores.back());
        stores.pop_back();
        splitExactly(store);
        const std::vector<Expr> uses = lastUses(store);
        if (uses.empty()) {
            splitPastTheEnd(store, sizesOf(temporaries_[store.assignments[0].buffer]));
            unrollParts(store);
            drafts.push_back(store.toDraft());
            continue;
        }

        const ir::ValueId id = valueOf(uses[0]);
        std::vector<Store> fused;
        if (is<ir::JoinItems>(program_[id]))
            fused = fuseJoin(store, uses);
        else if (is<ir::Map>(program_[id]))
            fused = fuseWideCat(store, uses);
        else if (uses.size() == 1 && !store.isOneOfMany && mayFuse(store, id))
            fused = fuseAlone(store, uses[0]);

        if (fused.empty()) {
            store.replaceUses(id, [&](const Index& at) { return inliner_.held(id, at); });
            fused.push_back(std::move(store));
        }
        for (Store& next : fused)
            if (!isEmpty(extentsOf(next.axes)))
                stores.push_back(std::move(next));
    }
    return drafts;
}

bool Fuser::mayFuse(const Store& store, ir::ValueId sum) const {
    const int buffer = store.assignments[0].buffer;
    return !unfused_.contains({sum, buffer}) || isHomeOf(sum, buffer);
}

bool Fuser::isHomeOf(ir::ValueId value, int buffer) const {
    if (!temporaries_[buffer].isTemporary() || temporaries_[buffer].types[0] != computeType(program_[value].type))
        return false;
    const Temporaries::Contents contents = temporaries_.contentsOf(buffer);
    const auto* held = std::get_if<Temporaries::Held>(&contents);
    return held != nullptr && held->value == value;
}

std::vector<Store> Fuser::fuseAlone(const Store& store, const Expr& use) {
    const ir::ValueId id = valueOf(use);
    if (inliner_.attention()[id] == AttentionRole::Fold) {
        if (auto fused =
                fuseAttention(program_, inliner_, store, use, [&](ir::ValueId sum) { return mayFuse(store, sum); }))
            return {std::move(*fused)};
        // The store of its own temporary may yet do without the scores.
        if (!isHomeOf(id, store.assignments[0].buffer))
            return {};
    }
    std::vector<Store> fused = fuseByKind(store, use);
    if (!fused.empty() && mustBeComputedOnce(program_[id]))
        fused.front().computedOnce.insert(id);
    return fused;
}

std::vector<Store> Fuser::fuseByKind(const Store& store, const Expr& use) {
    const ir::Value& value = program_[valueOf(use)];
    if (is<ir::Scan>(value))
        return fuseScan(store, use);
    if (is<ir::Sort>(value))
        return fuseSort(store, use);
    if (is<ir::Search>(value))
        return fuseSearch(store, use);
    return is<ir::Product>(value) ? fuseProduct(store, use) : fuseReduction(store, use);
}

std::vector<Store> Fuser::fuseJoin(Store store, std::span<const Expr> uses) {
    const ir::ValueId id = valueOf(uses[0]);
    const auto& join = std::get<ir::JoinItems>(program_[id].operation);
    const auto axis = static_cast<std::size_t>(join.axis);
    const Expr size = program_[program_[id].operands[0]].shape[axis];
    Expr position = indexOf(uses[0])[axis];
    if (std::ranges::any_of(uses, [&](const Expr& use) { return indexOf(use)[axis] != position; }))
        return {};
    if (store.piece && store.piece->offset == join.offset && store.piece->size == size &&
        store.piece->position == position)
        return {inlinePiece(std::move(store), id)};
    if (store.piece || store.perItem || store.isClosed)
        return {};

    const std::optional<Index> merged = mergeAxesOf(store, {position});
    if (!merged)
        return {};
    position = merged->front();
    const Expr length = program_[id].shape[axis];
    const bool isWhole = isAxis(position) ? extentOf(position) == length : position == Expr(0) && length == Expr(1);
    if (!isWhole || (store.outer && !store.isOuter(position)))
        return {};

    std::vector<Store> stores;
    if (size.time() == Time::Kernel) {
        const Store::Piece rest{join.offset, size, position, {}, true};
        stores.push_back(
            inlinePiece(confine(store, rest, temporaries_.ofRest(join.offset), temporaries_.ofRest(size)), id));
    }
    stores.push_back(inlinePiece(confine(store, {join.offset, size, position, {}}, join.offset, size), id));
    return stores;
}

std::vector<Store> Fuser::fuseWideCat(Store store, std::span<const Expr> uses) {
    const ir::ValueId id = valueOf(uses[0]);
    const ir::Value& value = program_[id];
    const WideCat cat = asWideCat(value).value();
    const Expr given = indexOf(uses[0])[cat.axis];
    if (store.outer || store.isOneOfMany ||
        std::ranges::any_of(uses, [&](const Expr& use) { return indexOf(use)[cat.axis] != given; }))
        return {};
    const std::optional<Index> merged = mergeAxesOf(store, {given});
    const Expr position = merged ? merged->front() : Expr();
    if (!isAxis(position) || extentOf(position) != value.shape[cat.axis])
        return {};

    store.isOneOfMany = true;
    std::vector<Store> stores;
    // The last is completed first.
    for (const WideCat::Piece& piece : cat.pieces | std::views::reverse) {
        Store& part = stores.emplace_back(store);
        const Expr local = part.newAxis(piece.end - piece.start);
        part.replaceAxis(position, piece.start + local, {local});
        part.replaceUses(id, [&](const Index& index) { return inliner_.mapped(value, piece.body, index); });
    }
    return stores;
}

Store Fuser::inlinePiece(Store store, ir::ValueId id) {
    const ir::Value& value = program_[id];
    const Store::Piece piece = store.piece.value();
    store.replaceUses(id, [&](Index index) {
        index[static_cast<std::size_t>(std::get<ir::JoinItems>(value.operation).axis)] = piece.local;
        return piece.isRest ? zero(computeType(value.type)) : inliner_.element(value.operands[0], index);
    });
    return store;
}

std::vector<Store> Fuser::fuseReduction(Store store, const Expr& use) {
    const ir::Value& value = program_[valueOf(use)];
    const Index index = indexOf(use);
    const std::vector<Expr> axes = axesIn(index);
    const bool repeatsPerItem = store.perItem && !value.perItem && std::ranges::none_of(index, locatesItem);
    if (store.isClosed || repeatsPerItem || std::ranges::any_of(index, readsMemory) ||
        !std::ranges::all_of(axes, [&](const Expr& axis) { return contains(store.axes, axis); }) ||
        (store.outer && !std::ranges::is_permutation(*store.outer, axes)) || !isOneToOne(index, axes, value.shape))
        return {};

    store.outer = axes;
    const Store::Range range = store.rangeOver(reducedExtents(program_, value));
    store.rewrite(Rewriter(Substitution{{use, inliner_.foldOver(valueOf(use), index, range.index, range.axes)}}));

    const std::vector<DraftPass> passes = passesOf(store.toDraft());
    if (kindOf(passes) == Section::Kind::Rows) {
        const Expr fits = areShort(passes, rows_.longest);
        if (rows_.mustBeProved ? !fits.isTrue() : fits.isFalse())
            return {};
    }
    return {std::move(store)};
}

std::optional<Index> Fuser::close(Store& store, const Expr& use) const {
    const ir::Value& value = program_[valueOf(use)];
    if (store.outer || store.perItem != value.perItem)
        return {};
    std::optional<Index> index = mergeAxesOf(store, indexOf(use));
    if (!index || axesIn(*index).size() != store.axes.size() || !isOneToOne(*index, store.axes, value.shape))
        return {};
    store.outer = store.axes = axesIn(*index);
    store.isClosed = true;
    return index;
}

std::vector<Store> Fuser::fuseProduct(Store store, const Expr& use) {
    const ir::ValueId id = valueOf(use);
    const std::optional<Index> index = close(store, use);
    if (!index)
        return {};
    const Store::Range range = store.rangeOver(reducedExtents(program_, program_[id]));
    store.replaceUses(id, [&](const Index&) { return inliner_.foldOver(id, *index, range.index, range.axes); });
    return {std::move(store)};
}

} // namespace tileroll::sections
