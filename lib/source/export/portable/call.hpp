// The tensors of one call, checked against their declarations.
#pragma once

#include "binding/portable/overlap.hpp"
#include "binding/portable/reach.hpp"
#include "binding/portable/strides.hpp"
#include "expression/portable/arithmetic.hpp"

#include <array>
#include <stdexcept>
#include <string>
#include <vector>

namespace tileroll::portable {

using i64 = std::int64_t;
using i32 = std::int32_t;

struct BadInput : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline i64 sizeSum(i64 a, i64 b) {
    if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b)
        throw BadInput("a size overflows 63 bits");
    return a + b;
}

inline i64 sizeProduct(i64 a, i64 b) {
    __extension__ typedef __int128 Wide;
    if (Wide{a} * b != multiply(a, b))
        throw BadInput("a size overflows 63 bits");
    return a * b;
}

inline i64 powerOfTwoCeil(i64 value) {
    return value < 2 ? 1 : sizeProduct(i64{1} << (log2Ceil(value) - 1), 2);
}

inline void require(bool holds, const char* message, i64 item = -1) {
    if (!holds)
        throw BadInput(item < 0 ? message : "item " + std::to_string(item) + ": " + message);
}

class Call {
public:
    struct Buffer {
        const char* name;
        const char* declaration;
        bool isList;
        bool written;
        /// The types that it may have, with their widths in bytes.
        std::vector<std::pair<int, int>> types;
        /// The buffer whose type it takes, or -1.
        int typeFrom;
        /// For each declared axis: the star there, or -1.
        std::vector<int> starAt;

        const tileroll_tensor* tensors = nullptr;
        std::vector<i64> strides{};
        std::vector<bool> dense{};
    };

    struct Star {
        bool isList;
        bool ordered;
        /// Where it appears, as buffer and declared axis. The first gives its axes.
        std::vector<std::pair<int, int>> places;

        std::vector<StarLayout> layouts{};
        std::vector<std::array<i64, mostAxes>> merged{};
    };

    Call(i64 itemCount, std::vector<Buffer> buffers, std::vector<Star> stars)
        : items(itemCount), buffers_(std::move(buffers)), stars_(std::move(stars)) {
        require(items >= 0 && items <= 1 << 22, "the number of items must be in 0..4194304");
    }

    const i64 items;

    void take(int id, const tileroll_tensor* tensors) {
        Buffer& buffer = buffers_[id];
        buffer.tensors = tensors;
        check(tensors || count(id) == 0, id, 0, "is missing");
        for (i64 item = 0; item < count(id); ++item) {
            const tileroll_tensor& given = tensor(id, item);
            check(width(id, item) > 0 && (buffer.typeFrom < 0 || given.type == type(buffer.typeFrom, item)), id, item,
                  "has the wrong type");
            check(given.rank >= 0 && given.rank <= mostAxes, id, item, "has too many axes");
            for (const int star : buffer.starAt)
                check(star < 0 || starRank(star, item) >= 0, id, item, "has too few axes");
            check(given.rank == axisOf(id, rankOf(id), item), id, item, "has the wrong number of axes");
            for (int axis = 0; axis < rankOf(id); ++axis)
                if (const int star = buffer.starAt[axis]; star >= 0)
                    check(std::equal(starShape(star, item), starShape(star, item) + starRank(star, item),
                                     given.shape + axisOf(id, axis, item)),
                          id, item, "has the wrong shape");
            checkExtent(id, item);
        }
    }

    /// Gives an output its type, its rank and the axes of its stars.
    void describe(int id, tileroll_tensor* tensors) {
        Buffer& buffer = buffers_[id];
        buffer.tensors = tensors;
        check(tensors || count(id) == 0, id, 0, "is missing");
        for (i64 item = 0; item < count(id); ++item) {
            tileroll_tensor& output = tensors[item];
            output.type = static_cast<i32>(buffer.typeFrom < 0 ? buffer.types[0].first : type(buffer.typeFrom, item));
            output.rank = axisOf(id, rankOf(id), item);
            check(output.rank <= mostAxes, id, item, "would have too many axes");
            for (int axis = 0; axis < rankOf(id); ++axis)
                if (const int star = buffer.starAt[axis]; star >= 0)
                    std::copy_n(starShape(star, item), starRank(star, item), output.shape + axisOf(id, axis, item));
        }
    }

    /// The position in a tensor's shape of a declared axis.
    int axisOf(int id, int declared, i64 item) const {
        int axis = 0;
        for (int i = 0; i < declared; ++i)
            axis += buffers_[id].starAt[i] < 0 ? 1 : starRank(buffers_[id].starAt[i], item);
        return axis;
    }

    i64 size(int id, int axis, i64 item) const { return tensor(id, item).shape[axisOf(id, axis, item)]; }

    /// For a size that is coefficient * symbol + rest. A symbol that is still unknown is -1.
    void solve(i64& symbol, int id, int axis, i64 item, i64 coefficient, i64 rest) const {
        if (symbol >= 0 || coefficient == 0)
            return;
        symbol = floorDivide(sizeSum(size(id, axis, item), sizeProduct(rest, -1)), coefficient);
        check(symbol >= 0, id, item, "has the wrong shape");
    }

    void expect(int id, int axis, i64 item, i64 expected) const {
        if (size(id, axis, item) != expected)
            check(false, id, item,
                  ("must have size " + std::to_string(expected) + " on axis " + std::to_string(axisOf(id, axis, item)))
                      .c_str());
    }

    /// Once every tensor is taken: checks their memory, then sorts and merges the axes of stars.
    void arrange() {
        checkMemory();
        for (int star = 0; star < static_cast<int>(stars_.size()); ++star)
            for (i64 item = 0; item < (stars_[star].isList ? items : 1); ++item)
                arrangeStar(star, item);
        for (int id = 0; id < static_cast<int>(buffers_.size()); ++id)
            arrangeStrides(id);
    }

    i64 starProduct(int star, i64 item) const {
        const i64* shape = starShape(star, item);
        return std::accumulate(shape, shape + starRank(star, item), i64{1}, sizeProduct);
    }
    i64 starSize(int star, int axis, i64 item) const {
        return stars_[star].merged[stars_[star].isList ? item : 0][axis];
    }
    i64 type(int id, i64 item) const { return tensor(id, item).type; }
    i64 address(int id, i64 item) const { return isEmpty(id, item) ? 0 : reinterpret_cast<i64>(tensor(id, item).data); }
    bool dense(int id, i64 item) const { return buffers_[id].dense[buffers_[id].isList ? item : 0]; }
    i64 stride(int id, int axis, i64 item) const {
        return buffers_[id].strides[(buffers_[id].isList ? item : 0) * mergedRank(id) + axis];
    }

private:
    i64 count(int id) const { return buffers_[id].isList ? items : 1; }
    int rankOf(int id) const { return static_cast<int>(buffers_[id].starAt.size()); }
    const tileroll_tensor& tensor(int id, i64 item) const {
        return buffers_[id].tensors[buffers_[id].isList ? item : 0];
    }

    int mergedRank(int id) const {
        int rank = 0;
        for (const int star : buffers_[id].starAt)
            rank += star < 0 ? 1 : mostAxes;
        return rank;
    }

    int width(int id, i64 item) const {
        for (const auto& [accepted, bytes] : buffers_[id].types)
            if (accepted == type(id, item))
                return bytes;
        return 0;
    }

    bool isEmpty(int id, i64 item) const {
        const tileroll_tensor& given = tensor(id, item);
        return std::count(given.shape, given.shape + given.rank, 0) > 0;
    }

    int starRank(int star, i64 item) const {
        const int id = stars_[star].places[0].first;
        return count(id) == 0 ? 0 : tensor(id, stars_[star].isList ? item : 0).rank + 1 - rankOf(id);
    }

    const i64* starShape(int star, i64 item) const {
        const auto [id, axis] = stars_[star].places[0];
        return count(id) == 0 ? nullptr : tensor(id, stars_[star].isList ? item : 0).shape + axis;
    }

    std::array<i64, mostAxes> stridesOf(int id, i64 item) const {
        const tileroll_tensor& given = tensor(id, item);
        std::array<i64, mostAxes> strides{};
        if (given.strides)
            std::copy_n(given.strides, given.rank, strides.begin());
        else
            rowMajorStrides(given.shape, given.rank, strides.data());
        return strides;
    }

    std::string label(int id, i64 item) const {
        return (buffers_[id].isList ? "item " + std::to_string(item) + " of '" : "'") + buffers_[id].name + "'";
    }

    void check(bool holds, int id, i64 item, const char* fault) const {
        if (!holds)
            throw BadInput(label(id, item) + ", declared as " + buffers_[id].declaration + ", " + fault);
    }

    void checkExtent(int id, i64 item) const {
        const tileroll_tensor& given = tensor(id, item);
        i64 bytes = width(id, item);
        for (int axis = 0; axis < given.rank; ++axis) {
            check(given.shape[axis] >= 0, id, item, "has a negative size");
            bytes = saturatingProduct(bytes, std::max<i64>(given.shape[axis], 1));
        }
        check(bytes <= mostBytes && (isEmpty(id, item) || !reachOf(id, item).overflows()), id, item, "is too large");
    }

    Reach reachOf(int id, i64 item) const {
        return Reach::of(width(id, item), tensor(id, item).shape, stridesOf(id, item).data(), tensor(id, item).rank);
    }

    Footprint footprintOf(int id, i64 item) const {
        return {address(id, item), width(id, item), tensor(id, item).shape, stridesOf(id, item).data(),
                tensor(id, item).rank};
    }

    void checkMemory() const {
        std::vector<Span> spans;
        for (int id = 0; id < static_cast<int>(buffers_.size()); ++id)
            for (i64 item = 0; item < count(id); ++item) {
                if (isEmpty(id, item))
                    continue;
                check(address(id, item) != 0, id, item, "has no data");
                check(address(id, item) % width(id, item) == 0, id, item, "is not aligned to its elements");
                check(reachOf(id, item).fitsAt(address(id, item)), id, item, "reaches outside the address space");
                const Footprint footprint = footprintOf(id, item);
                check(!buffers_[id].written || !footprint.mayOverlapItself(), id, item, "may overlap itself");
                spans.push_back({footprint.begin, footprint.begin + footprint.reach() + 1,
                                 static_cast<std::uint32_t>(item), static_cast<std::uint32_t>(id),
                                 buffers_[id].written});
            }
        const OverlapFinder finder([&](const Span& span) { return footprintOf(span.buffer, span.item); });
        if (const auto pair = finder.find(spans))
            throw BadInput(label(pair->first.buffer, pair->first.item) + " is written, but overlaps " +
                           label(pair->second.buffer, pair->second.item) + " in memory");
    }

    void arrangeStar(int id, i64 item) {
        Star& star = stars_[id];
        StarLayout layout(starShape(id, item), starRank(id, item));
        bool sorted = star.ordered;
        for (const bool sorting : {true, false})
            for (const auto& [buffer, axis] : star.places)
                for (i64 i = item; i < (star.isList ? item + 1 : count(buffer)); ++i) {
                    if (isEmpty(buffer, i))
                        continue;
                    const auto strides = stridesOf(buffer, i);
                    if (sorting)
                        sorted = sorted || layout.sortBy(strides.data() + axisOf(buffer, axis, i));
                    else
                        layout.accommodate(strides.data() + axisOf(buffer, axis, i));
                }
        layout.merge(star.merged.emplace_back().data());
        star.layouts.push_back(layout);
    }

    void arrangeStrides(int id) {
        Buffer& buffer = buffers_[id];
        const int rank = mergedRank(id);
        std::vector<i64> sizes(rank);
        buffer.strides.resize(count(id) * rank);
        for (i64 item = 0; item < count(id); ++item) {
            const auto given = stridesOf(id, item);
            i64* const strides = buffer.strides.data() + item * rank;
            for (int axis = 0, to = 0; axis < rankOf(id); to += buffer.starAt[axis++] < 0 ? 1 : mostAxes) {
                const int star = buffer.starAt[axis], from = axisOf(id, axis, item);
                if (star >= 0) {
                    stars_[star].layouts[stars_[star].isList ? item : 0].merge(&sizes[to], given.data() + from,
                                                                               strides + to);
                } else {
                    sizes[to] = tensor(id, item).shape[from];
                    strides[to] = given[from];
                }
            }
            buffer.dense.push_back(settleStrides(sizes.data(), rank, strides));
        }
    }

    std::vector<Buffer> buffers_;
    std::vector<Star> stars_;
};

} // namespace tileroll::portable
