#include "gradients/views.hpp"
#include "program/casts.hpp"
#include "program/pieces.hpp"
#include "program/reductions.hpp"
#include "program/views.hpp"

#include <algorithm>
#include <numeric>

namespace tileroll::gradients {
using namespace ir;

namespace {

std::vector<int> positionsIn(const Expr& e) {
    std::vector<int> axes;
    for (const Expr& v : variablesOf(e))
        if (v.asVariable()->origin == Origin::Position)
            axes.push_back(v.asVariable()->id);
    std::ranges::sort(axes);
    return axes;
}

void replaceIn(std::vector<Expr>& index, const Substitution& replacements) {
    for (Expr& e : index)
        e = substitute(e, replacements);
}

/// Sums the axes along which the view repeats itself. They keep a size of 1, and like all such leave the index.
Tensor sumOfRepeats(Builder& builder, const Tensor& gradient, std::vector<Expr>& index) {
    Axes unused;
    for (int axis = 0; axis < rankOf(gradient.shape); ++axis) {
        const Expr position = positionVariable(axis);
        if (isOne(gradient.shape[axis]))
            replaceIn(index, {{position, 0}});
        else if (std::ranges::none_of(index, [&](const Expr& e) { return dependsOn(e, position); }))
            unused.push_back(axis);
    }
    return sum(builder, gradient, unused);
}

/// Where the items are pieces that lie end to end, joins them and makes `index` that of the whole.
Tensor joinedPieces(Builder& builder, const Tensor& gradient, std::vector<Expr>& index) {
    const auto place = std::ranges::find_if(index, &Expr::perItem);
    if (std::ranges::count_if(index, &Expr::perItem) != 1 || rankOf(gradient.shape) >= maxAxes)
        return gradient;
    const std::vector<int> positions = positionsIn(*place);
    std::vector<Expr> whole = index;
    Tensor pieces = gradient;
    const int axis = positions.empty() ? 0 : positions.front();
    if (positions.empty()) {
        Substitution later;
        for (int k = 0; k < rankOf(gradient.shape); ++k)
            later.emplace(positionVariable(k), positionVariable(k + 1));
        replaceIn(whole, later);
        pieces = insertAxis(builder, gradient, 0);
    }
    for (int k = 0; k < rankOf(pieces.shape); ++k)
        if (k != axis && pieces.shape[k].size.perItem())
            return gradient;
    const Expr offset = positions.empty() ? *place : *place - positionVariable(axis);
    const auto& splits = builder.program().deviceSplits;
    if (pieces.shape[axis].size.time() == Time::Kernel &&
        std::ranges::count(splits, pieces.shape[axis].size, &DeviceSplit::size) == 0)
        return gradient;
    Tensor joined = catItems(builder, pieces, axis);
    if (std::get<JoinItems>(builder.program()[joined.id].operation).offset != offset)
        return gradient;
    whole[place - index.begin()] = positionVariable(axis);
    index = whole;
    return joined;
}

/// The elements of a view that show one source element. They are numbered by further axes, after the source's.
class Preimage {
public:
    Preimage(Shape source, Shape view) : shape_(std::move(source)), view_(std::move(view)), index_(view_.size()) {}

    /// Takes in that the view reads the source's `axis` at `read`. False if that cannot be solved.
    bool solve(int axis, const Expr& read) {
        const Expr here = isOne(shape_[axis]) ? Expr(0) : positionVariable(axis);
        std::vector<int> open = positionsIn(read);
        std::erase_if(open, [&](int k) { return bool(index_[k]); });
        if (open.empty()) {
            holds_ = holds_ & equal(here, known(read));
            return true;
        }
        const int first = open.front();
        const Expr position = positionVariable(first), size = view_[first].size;
        if ((read.op() == Op::FloorDiv || read.op() == Op::Mod) && read.operand(0) == position &&
            positionsIn(read.operand(1)).empty()) {
            const Expr& divisor = read.operand(1);
            return settle(first, read.op() == Op::Mod ? addAxis(ceilDiv(size, divisor)) * divisor + here
                                                      : here * divisor + addAxis(divisor));
        }
        const Expr step = coefficientOf(read, position);
        if (!step || !positionsIn(step).empty() || (step != Expr(-1) && !isNonNegative(step)))
            return false;
        for (const int other : std::span(open).subspan(1))
            index_[other] = addAxis(view_[other].size);
        const Expr distance = here - known(read - step * position);
        if (step == Expr(-1))
            return settle(first, -distance);
        if (read == position && size == shape_[axis].size) {
            index_[first] = here;
            return true;
        }
        holds_ = holds_ & equal(mod(distance, step), 0);
        return settle(first, floorDiv(distance, step));
    }

    bool fits() const { return rankOf(shape_) <= maxAxes; }

    Tensor sumOf(Builder& builder, const Tensor& gradient, int sourceRank) {
        std::ranges::replace(index_, Expr(), Expr(0));
        Tensor terms = reindex(builder, gradient, shape_, index_);
        const Expr term = operandVariable(0, terms.type);
        if (!holds_.isTrue())
            terms = mapOf(builder, shape_, terms.type, select(holds_, term, zero(term.type())), {terms}, terms.perItem);
        Axes added(shape_.size() - sourceRank);
        std::iota(added.begin(), added.end(), sourceRank);
        return dropAxes(builder, sum(builder, terms, added), added);
    }

private:
    Expr known(const Expr& e) const {
        Substitution solved;
        for (const int k : positionsIn(e))
            solved.emplace(positionVariable(k), index_[k]);
        return substitute(e, solved);
    }

    Expr addAxis(const Expr& size) {
        shape_.push_back({size});
        return positionVariable(rankOf(shape_) - 1);
    }

    bool settle(int axis, const Expr& position) {
        index_[axis] = position;
        holds_ = holds_ & lessEqual(0, position) & less(position, view_[axis].size);
        return true;
    }

    Shape shape_;
    Shape view_;
    /// Into the view. No expression where it is still open.
    std::vector<Expr> index_;
    Expr holds_ = boolean(true);
};

/// Whether a gather takes one element from each row, as a loss does.
bool picksOnePerRow(const Shape& source, const Shape& view, const std::vector<Expr>& index) {
    if (source.size() != view.size())
        return false;
    for (int axis = 0; axis < rankOf(view); ++axis) {
        const bool isKept = index[axis] == positionVariable(axis);
        if (!isKept && !(isOne(view[axis]) && positionsIn(index[axis]).empty()))
            return false;
    }
    return true;
}

Tensor oneHot(Builder& builder, const Tensor& gradient, const Shape& shape, const std::vector<Expr>& index,
              const std::vector<Tensor>& picks) {
    std::vector<Expr> row = positionsOf(shape);
    Expr isPicked = boolean(true);
    for (int axis = 0; axis < rankOf(shape); ++axis) {
        // As numbers, not as indices, they are compared in vectors.
        const Expr here = positionVariable(axis);
        if (index[axis] != here)
            isPicked = isPicked & equal(cast(DataType::I64, index[axis]), cast(DataType::I64, here));
        else if (gradient.shape[axis] != shape[axis])
            isPicked = isPicked & less(here, gradient.shape[axis].size);
        row[axis] = isOne(gradient.shape[axis]) ? Expr(0) : row[axis];
    }
    std::vector operands{reindex(builder, gradient, shape, row)};
    for (const Tensor& pick : picks)
        operands.push_back(reindex(builder, pick, shape, row));
    const Expr term = operandVariable(0, gradient.type);
    return mapOf(builder, shape, gradient.type, select(isPicked, term, zero(term.type())), operands, gradient.perItem);
}

Tensor scattered(Builder& builder, const Tensor& gradient, const Shape& shape, const std::vector<Expr>& index,
                 const std::vector<Tensor>& picks) {
    const DataType type = computeType(gradient.type);
    std::vector operands{mapOf(builder, shape, type, zero(type), {}, gradient.perItem),
                         keepType(builder, gradient, type)};
    operands.insert(operands.end(), picks.begin(), picks.end());
    return builder.add(Scatter{withOperandsShifted(index, 1), ReduceKind::Sum}, operands, type, shape);
}

} // namespace

Tensor mapOf(Builder& builder, const Shape& shape, DataType type, const Expr& body, const std::vector<Tensor>& operands,
             bool perItem) {
    std::vector<Tensor> used;
    Substitution numbers;
    for (const Expr& v : variablesOf(body))
        if (v.asVariable()->origin == Origin::Operand) {
            const Tensor& operand = operands[v.asVariable()->id];
            numbers.emplace(v, operandVariable(static_cast<int>(used.size()), operand.type));
            used.push_back(operand);
        }
    return builder.add(Map{substitute(body, numbers)}, used, type, shape, perItem);
}

std::vector<Expr> withOperandsShifted(std::vector<Expr> index, int by) {
    Substitution numbers;
    for (const Expr& e : index)
        for (const Expr& v : variablesOf(e))
            if (v.asVariable()->origin == Origin::Operand)
                numbers.emplace(v, operandVariable(v.asVariable()->id + by, v.type().element));
    replaceIn(index, numbers);
    return index;
}

Tensor sumAtSources(Builder& builder, const Tensor& gradient, const Shape& shape, std::vector<Expr> index,
                    const std::vector<Tensor>& picks, bool joins) {
    if (!picks.empty())
        return (picksOnePerRow(shape, gradient.shape, index) ? oneHot : scattered)(builder, gradient, shape, index,
                                                                                   picks);
    Tensor terms = sumOfRepeats(builder, gradient, index);
    if (joins)
        terms = joinedPieces(builder, terms, index);
    Preimage preimage(shape, terms.shape);
    for (int axis = 0; axis < rankOf(shape); ++axis)
        if (!preimage.solve(axis, index[axis]) || !preimage.fits())
            return scattered(builder, terms, shape, index, {});
    return preimage.sumOf(builder, terms, rankOf(shape));
}
} // namespace tileroll::gradients
