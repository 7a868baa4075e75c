#include "reference/interpreter.hpp"

#include "reference/order.hpp"
#include "reference/sums.hpp"
#include "reference/total.hpp"
#include "support/check.hpp"
#include "support/stack.hpp"

#include <cmath>
#include <map>

namespace tileroll::reference {
namespace {

/// Where a value is last needed, and what becomes of it.
struct Uses {
    bool isNeeded = false;
    std::size_t last = 0;
    bool byItems = false;
    std::vector<int> outputs{};
    /// A product goes into it, and after that a reduction.
    bool followsScores = false;
    bool followsProduct = false;
};

/// A store is a cast, except that moving an f8e5m2 keeps an infinity which a cast would saturate.
Range stored(DataType to, DataType from, Range value) {
    const Range cast = convert(to, computeType(from), value);
    if (to != DataType::F8E5M2 || from != to || isWild(value))
        return cast;
    return {std::isinf(realOf(value.low)) ? value.low : cast.low,
            std::isinf(realOf(value.high)) ? value.high : cast.high};
}

class Interpreter {
public:
    Interpreter(const ir::Program& program, Symbols& symbols, const std::function<void(const Result&)>& take)
        : program_(program), symbols_(symbols), take_(take), uses_(program.values.size()),
          arrays_(program.values.size()) {
        for (const ir::Output& output : take ? program.outputs : std::vector<ir::Output>()) {
            usesOf(output.value).outputs.push_back(output.buffer);
            usesOf(output.value).isNeeded = true;
        }
        for (const ir::DeviceSplit& split : program.deviceSplits)
            usesOf(split.sizes).isNeeded = true;
        for (std::size_t id = 0; id < program.values.size(); ++id) {
            const auto& operation = program.values[id].operation;
            Uses& own = uses_[id];
            own.followsProduct = std::holds_alternative<ir::Product>(operation);
            for (const ir::ValueId operand :
                 own.followsProduct ? std::vector<ir::ValueId>() : program.values[id].operands) {
                own.followsProduct |= usesOf(operand).followsProduct;
                own.followsScores |= usesOf(operand).followsScores ||
                                     (own.followsProduct && std::holds_alternative<ir::Reduce>(operation));
            }
        }
        for (std::size_t id = program.values.size(); id-- > 0;) {
            const ir::Value& value = program.values[id];
            if (!uses_[id].isNeeded)
                continue;
            arrays_[id].resize(value.perItem ? symbols_.items() : 1);
            for (const ir::ValueId operand : value.operands) {
                Uses& uses = usesOf(operand);
                uses.isNeeded = true;
                uses.last = std::max(uses.last, id);
                uses.byItems = uses.byItems || value.perItem;
            }
        }
    }

    /// Only a join needs all the items at once, so between two joins each item runs through on its own.
    void run() {
        const std::size_t count = program_.values.size();
        for (std::size_t first = 0, end = 1; first < count; first = end++) {
            while (end < count && !std::holds_alternative<ir::JoinItems>(program_.values[end].operation))
                ++end;
            runStage(first, end);
        }
    }

private:
    Uses& usesOf(ir::ValueId id) { return uses_[static_cast<std::size_t>(id)]; }
    Array& arrayOf(ir::ValueId id, std::size_t item) {
        return arrays_[static_cast<std::size_t>(id)][program_[id].perItem ? item : 0];
    }

    void runStage(std::size_t first, std::size_t end) {
        for (std::size_t id = first; id < end; ++id)
            if (uses_[id].isNeeded && !program_.values[id].perItem)
                runValue(id, 0);
        for (std::size_t item = 0; item < symbols_.items(); ++item)
            for (std::size_t id = first; id < end; ++id)
                if (uses_[id].isNeeded && program_.values[id].perItem)
                    runValue(id, item);
        for (std::size_t id = first; id < end; ++id)
            for (const ir::ValueId operand : program_.values[id].operands)
                if (usesOf(operand).last == id)
                    arrays_[static_cast<std::size_t>(operand)] = {};
    }

    void runValue(std::size_t id, std::size_t item) {
        const ir::Value& value = program_.values[id];
        Array array = compute(value, item);
        for (const int buffer : uses_[id].outputs) {
            const bool forEveryItem = program_.buffers[buffer].perItem && !value.perItem;
            for (std::size_t i = item; i < (forEveryItem ? symbols_.items() : item + 1); ++i)
                deliver(buffer, i, value.type, array);
        }
        for (const ir::DeviceSplit& split : program_.deviceSplits)
            if (static_cast<std::size_t>(split.sizes) == id)
                symbols_.define(split, array.elements);
        if (uses_[id].last > id)
            arrays_[id][item] = std::move(array);
        // What passes between the items and the shared values lives to the end of the stage.
        for (const ir::ValueId operand : value.operands)
            if (const Uses& uses = usesOf(operand); uses.last == id && uses.byItems == program_[operand].perItem &&
                                                    value.perItem == program_[operand].perItem)
                arrayOf(operand, item) = {};
    }

    void deliver(int buffer, std::size_t item, DataType from, const Array& array) {
        const DataType type = symbols_.typeOf(buffer, item);
        Result result{program_.buffers[buffer], item, type, array};
        if (type != computeType(from)) {
            result.array = Array::allocate(array.shape);
            std::ranges::transform(array.elements, result.array.elements.begin(),
                                   [&](Range x) { return stored(type, from, x); });
        }
        result.array.shape = symbols_.withStarsExpanded(result.buffer, array.shape, item);
        take_(result);
    }

    Array compute(const ir::Value& value, std::size_t item) {
        const Shape shape = symbols_.shapeOf(value, item);
        const auto operand = [&](std::size_t k) -> const Array& { return arrayOf(value.operands[k], item); };
        if (std::holds_alternative<ir::Reshape>(value.operation)) {
            check(byteCount(shape, 1) == std::ssize(operand(0).elements), "a reshape keeps the number of elements");
            return {shape, operand(0).elements, operand(0).storage};
        }
        Array result = Array::allocate(shape);
        const auto factor = [&](std::size_t k) {
            return Factor{operand(k), program_[value.operands[k]].type, usesOf(value.operands[k]).followsScores};
        };
        std::visit(Overloaded{
                       [&](const ir::Input& input) { read(symbols_.tensor(input.buffer, item), value.type, result); },
                       [&](const ir::Map& map) { evaluateEverywhere(map.body, value, item, result); },
                       [&](const ir::Permute& permutation) { permute(operand(0), permutation.order, result); },
                       [&](const ir::Reshape&) {},
                       [&](const ir::Reindex& reindexing) { reindex(reindexing.index, value, item, result); },
                       [&](const ir::JoinItems& joining) { join(joining, value.operands[0], result); },
                       [&](const ir::Reduce& r) { reduce(r.kind, value.type, operand(0), result, symbols_.mode()); },
                       [&](const ir::Product&) { multiply(factor(0), factor(1), value.type, result, symbols_.mode()); },
                       [&](const ir::Scan& scanning) {
                           scan(scanning, program_[value.operands[0]].type,
                                {operand(0), operand(value.operands.size() - 1)}, result, symbols_.mode());
                       },
                       [&](const ir::Scatter& scattering) { scatter(scattering, value, item, result); },
                       [&](const ir::Sort& sorting) { sort(sorting.axis, operand(0), result); },
                       [&](const ir::Search& searching) { search(searching.right, operand(0), operand(1), result); },
                   },
                   value.operation);
        return result;
    }

    static void read(const TensorView& tensor, DataType type, const Array& result) {
        check(elementCount(tensor) == std::ssize(result.elements), "an input has its declared shape");
        Odometer at(tensor);
        for (Range& element : result.elements) {
            element = convert(type, tensor.type, load(tensor.type, elementAt(tensor, at.offset())));
            at.advance();
        }
    }

    void evaluateEverywhere(const Expr& expression, const ir::Value& value, std::size_t item, const Array& result) {
        Formula& formula = symbols_.prepared(expression, item);
        const Shape strides = result.strides();
        const std::int64_t count = std::ssize(result.elements);
        for (std::int64_t first = 0; first < count; first += Formula::blockSize) {
            const auto fill = [&](const Variable& variable, std::span<Range> block) {
                if (variable.origin == Origin::Position) {
                    for (std::int64_t i = first; Range & element : block)
                        element = exactly(i++ / strides[variable.id] % result.shape[variable.id]);
                    return;
                }
                const Array& operand = arrayOf(value.operands[variable.id], item);
                check(operand.shape == result.shape, "an operand has the shape of its result");
                std::ranges::copy(operand.elements.subspan(first, block.size()), block.begin());
            };
            formula.evaluate(fill, result.elements.subspan(first, std::min(Formula::blockSize, count - first)));
        }
    }

    static void permute(const Array& operand, const std::vector<int>& order, const Array& result) {
        const Shape before = operand.strides();
        Shape strides;
        for (const int axis : order)
            strides.push_back(before[axis]);
        Odometer from(result.shape, strides);
        for (Range& element : result.elements) {
            element = operand.elements[from.offset()];
            from.advance();
        }
    }

    /// In `places`, for an index that is outside its operand, and one that depends on how a float was rounded.
    static constexpr Key outside = -1;
    static constexpr Key uncertain = -2;

    /// Gives each of `places` the number of the element of the first operand that `index` names.
    void locate(const std::vector<Expr>& index, const ir::Value& value, std::size_t item, const Array& places) {
        std::ranges::fill(places.elements, exactly(0));
        const Array along = Array::allocate(places.shape);
        for (std::size_t axis = 0; axis < index.size(); ++axis) {
            evaluateEverywhere(index[axis], value, item, along);
            const std::int64_t size = arrayOf(value.operands[0], item).shape[axis];
            for (std::size_t i = 0; i < places.elements.size(); ++i) {
                Key& place = places.elements[i].low;
                const Range at = along.elements[i];
                if (place >= 0)
                    place = !at.isExact() ? uncertain : at.low < 0 || at.low >= size ? outside : place * size + at.low;
            }
        }
    }

    void reindex(const std::vector<Expr>& index, const ir::Value& value, std::size_t item, const Array& result) {
        locate(index, value, item, result);
        const Array& operand = arrayOf(value.operands[0], item);
        const Range unknown = anything(computeType(value.type));
        for (Range& element : result.elements)
            element = element.low >= 0 ? operand.elements[element.low] : element.low == outside ? exactly(0) : unknown;
    }

    void scatter(const ir::Scatter& scattering, const ir::Value& value, std::size_t item, const Array& result) {
        const Array& source = arrayOf(value.operands[1], item);
        const Array places = Array::allocate(source.shape);
        locate(scattering.index, value, item, places);
        const DataType wide = computeType(value.type);
        if (std::ranges::count(places.elements, uncertain, &Range::low) > 0) {
            std::ranges::fill(result.elements, anything(wide));
            return;
        }
        std::ranges::copy(arrayOf(value.operands[0], item).elements, result.elements.begin());
        std::map<Key, Total> totals;
        std::vector<bool> isWritten(result.elements.size());
        for (std::size_t i = 0; i < source.elements.size(); ++i) {
            const Key place = places.elements[i].low;
            if (place == outside)
                continue;
            Range& element = result.elements[place];
            if (scattering.combine && !isWritten[place])
                totals.try_emplace(place, *scattering.combine, wide, symbols_.mode()).first->second.add(element);
            if (scattering.combine)
                totals.at(place).add(source.elements[i]);
            else
                element = isWritten[place] && symbols_.mode() == Mode::Tolerant ? hull(element, source.elements[i])
                                                                                : source.elements[i];
            isWritten[place] = true;
        }
        for (const auto& [place, total] : totals)
            result.elements[place] = total.range();
        for (Range& element : result.elements)
            element = convert(wide, value.type, stored(value.type, value.type, element));
    }

    void join(const ir::JoinItems& joining, ir::ValueId list, const Array& result) {
        std::ranges::fill(result.elements, exactly(0));
        const Shape strides = result.strides();
        for (std::size_t item = 0; item < symbols_.items(); ++item) {
            const Array& piece = arrayOf(list, item);
            const std::int64_t offset = symbols_.integer(joining.offset, item);
            check(offset >= 0 && offset + piece.shape[joining.axis] <= result.shape[joining.axis],
                  "a joined item lies inside the result");
            Odometer to(piece.shape, strides);
            for (const Range element : piece.elements) {
                result.elements[offset * strides[joining.axis] + to.offset()] = element;
                to.advance();
            }
        }
    }

    const ir::Program& program_;
    Symbols& symbols_;
    const std::function<void(const Result&)>& take_;
    std::vector<Uses> uses_;
    /// By value and item.
    std::vector<std::vector<Array>> arrays_;
};

} // namespace

void interpret(const ir::Program& program, Symbols& symbols, const std::function<void(const Result&)>& take) {
    withStackRoom([&] { Interpreter(program, symbols, take).run(); });
}

} // namespace tileroll::reference
