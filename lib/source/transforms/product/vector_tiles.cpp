#include "transforms/product/vector_tiles.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

namespace tileroll {
int VectorTiles::pitchFor(int columns) const {
    const int line = graph_.machine.cacheLineBytes / sizeOf(unit.sum);
    return (roundUp(columns, line) / line | 1) * line;
}

op::TileView VectorTiles::declareLines(Block& block, std::string name, int lines, int depth) const {
    const int pitch = pitchFor(depth / unit.group);
    return {
        block.declare(
            {.kind = Storage::Kind::Shared, .name = std::move(name), .type = unit.wordType(), .size = lines * pitch}),
        {{{pitch}, {1}}}};
}

op::TileView VectorTiles::declarePanels(Block& block, std::string name, int columns, int depth, int width) const {
    // A line of padding puts the panels in different sets of the cache.
    const int each = width * roundUp(depth / unit.group, unit.lanes) + graph_.machine.cacheLineBytes / sizeOf(unit.sum);
    return {block.declare({.kind = Storage::Kind::Shared,
                           .name = std::move(name),
                           .type = unit.wordType(),
                           .size = roundUp(columns, width) / width * each}),
            {{{1, width, each}, {width}}}};
}

void VectorTiles::asOneBlock(Block& block, const std::function<void(Block&)>& fill) {
    repeat(graph_, block, "once", 1, op::ForLoop::Kind::Unrolled, [&](Block& body, const Expr&) { fill(body); });
}

Expr VectorTiles::vectorOf(Block& block, const FactorBlock& from, int lanes, bool rounded,
                           const std::function<std::pair<Expr, Expr>(const Expr&)>& at) {
    // The instruction that makes pairs rounds as well.
    const Expr& whole = from.factor.value;
    const bool leavesRounding =
        !rounded && unit.factor == DataType::BF16 && whole.op() == Op::Cast && whole.operand(0).type() == DataType::F32;
    const DataType type = leavesRounding ? DataType::F32 : unit.factor;
    const StorageId vector =
        block.declare({.kind = Storage::Kind::Register, .name = "factor", .type = type, .size = lanes});
    repeat(graph_, block, "lane", lanes, op::ForLoop::Kind::Vectorised, [&](Block& body, const Expr& lane) {
        const auto [i, k] = at(lane);
        Cloner loaded = from.load(body, from.ownAt(i), from.depthAt(k));
        body.store(vector, from.valueOf(leavesRounding ? whole.operand(0) : whole, loaded, type, k), lane);
    });
    return loadLanes(graph_, block, vector, 0, lanes);
}

Expr VectorTiles::wordsAlongDepth(Block& block, const FactorBlock& from, const Expr& i, const Expr& firstWord,
                                  int number, const Factor* streamed) {
    const Expr first = firstWord * unit.group;
    const bool isComputed = streamed && streamed->value.op() == Op::Cast && isFloat(unit.factor);
    if (unit.group > 1 && (!streamed || (streamed->period == 1 && streamed->chunk == 1 && !isComputed))) {
        const int lanes = unit.group * unit.lanes;
        const Expr values = vectorOf(block, from, lanes, true,
                                     [&](const Expr& lane) { return std::pair(i, first + number * lanes + lane); });
        return call(Type(DataType::I32, unit.lanes), "as_pairs", {values});
    }
    // The order along the depth is free, so each vector takes the elements that lie side by side in memory.
    const int period = streamed ? streamed->period : 1;
    std::vector<Expr> pieces;
    for (int piece = number * unit.group; piece < (number + 1) * unit.group; ++piece)
        pieces.push_back(vectorOf(block, from, unit.lanes, false, [&](const Expr& lane) {
            return std::pair(i, first + piece / period * period * unit.lanes + piece % period + period * lane);
        }));
    return unit.wordsFrom(pieces);
}

Expr VectorTiles::wordsAlongOwn(Block& block, const FactorBlock& from, const Expr& firstOwn, const Expr& word) {
    std::vector<Expr> pieces;
    for (int piece = 0; piece < unit.group; ++piece)
        pieces.push_back(vectorOf(block, from, unit.lanes, false, [&](const Expr& lane) {
            return std::pair(firstOwn + lane, word * unit.group + piece);
        }));
    return unit.wordsFrom(pieces);
}

void VectorTiles::stage(Block& block, const FactorBlock& from, const op::TileView& to, const Factor* streamed) {
    const int mostWords = from.depth.most / unit.group;
    if (to.axes[1].stride != 1 || to.axes[0].stride == 1) {
        inSteps(graph_, block, "depth", wordsIn(from.depth), mostWords, 1, [&](Block& line, const Expr& k) {
            inSteps(graph_, line, "own", from.own.count, from.own.most, unit.lanes, [&](Block& vector, const Expr& i) {
                asOneBlock(vector,
                           [&](Block& body) { body.store(to.storage, wordsAlongOwn(body, from, i, k), to.at(i, k)); });
            });
        });
        return;
    }
    // Whatever a step of the streaming loop reads must be written, with zeros past the depth.
    const int step = !streamed              ? unit.lanes
                     : streamed->alongDepth ? wordsPerStep(*streamed)
                                            : std::max(unit.lanes, linesAtOnce);
    if (streamed && !streamed->alongDepth)
        streamed = nullptr;
    inSteps(graph_, block, "own", from.own.count, from.own.most, 1, [&](Block& line, const Expr& i) {
        inSteps(graph_, line, "depth", wordsIn(from.depth), mostWords, step, [&](Block& vectors, const Expr& k) {
            asOneBlock(vectors, [&](Block& body) {
                for (int number = 0; number < step / unit.lanes; ++number)
                    body.store(to.storage, wordsAlongDepth(body, from, i, k, number, streamed),
                               to.at(i, k + number * unit.lanes));
            });
        });
    });
}

void VectorTiles::stagePanels(Block& block, const FactorBlock& from, const op::TileView& to) {
    const int width = to.axes[0].run,
              grain = width == unit.blockFor(INT_MAX)[1] ? std::max(width / 2, unit.lanes) : width;
    const Span own{from.own.first, ceilDiv(from.own.count, grain) * grain, roundUp(from.own.most, grain)};
    if (!from.factor.alongDepth || from.factor.period == 0 || unit.lanes == 1)
        return stage(block, from.withOwn(own), to);
    // Some lines as they lie, and then their squares transposed.
    inSteps(graph_, block, "column", own.count, own.most, unit.lanes, [&](Block& columns, const Expr& j) {
        const op::TileView lines = declareLines(columns, "lines", unit.lanes, from.depth.most);
        stage(columns, from.withOwn({own.first + j, unit.lanes, unit.lanes}), lines);
        inSteps(graph_, columns, "depth", wordsIn(from.depth), from.depth.most / unit.group, unit.lanes,
                [&](Block& body, const Expr& k) {
                    std::vector<Expr> square;
                    for (int line = 0; line < unit.lanes; ++line)
                        square.push_back(loadLanes(graph_, body, lines.storage, lines.at(line, k), unit.lanes));
                    for (int lane = 0; lane < unit.lanes; ++lane) {
                        std::vector<Expr> column;
                        for (const Expr& line : square)
                            column.push_back(laneOf(line, lane));
                        body.store(to.storage, packLanes(std::move(column)), to.at(j, k + lane));
                    }
                });
    });
}

op::Dot VectorTiles::dotOf(const op::TileView& sums, const op::TileView& left, const op::TileView& right,
                           const Span& rows, const Span& columns, const Span& depth) const {
    return {sums,
            left,
            right,
            rows.count,
            columns.count,
            wordsIn(depth),
            {rows.most, columns.most, depth.most / unit.group},
            unit.blockFor(right.axes[0].run),
            unit.instruction};
}

void VectorTiles::prefetchShare(Block& block, const FactorBlock& next, const Expr& share, int shares) {
    const Factor& factor = next.factor;
    if (factor.contiguousBytes == 0)
        return;
    const Span &lines = factor.alongDepth ? next.own : next.depth, &along = factor.alongDepth ? next.depth : next.own;
    const int each = (lines.most + shares - 1) / shares;
    inSteps(graph_, block, "line", min(lines.count - share * each, each), each, 1, [&](Block& line, const Expr& n) {
        inSteps(graph_, line, "cache_line", along.count, along.most,
                graph_.machine.cacheLineBytes / factor.contiguousBytes, [&](Block& body, const Expr& at) {
                    next.prefetch(body, factor.alongDepth ? share * each + n : at,
                                  factor.alongDepth ? at : share * each + n);
                });
    });
}

void VectorTiles::multiplyPanels(Block& block, const op::TileView& sums, const FactorBlock& left,
                                 const op::TileView& right, const Span& columns, const Expr& adds,
                                 const FactorBlock* next) {
    const int rows = unit.blockFor(right.axes[0].run)[0];
    const int stripRows = left.factor.alongDepth ? rows : std::lcm(rows, unit.lanes);
    inSteps(graph_, block, "strip", left.own.count, left.own.most, stripRows, [&](Block& body, const Expr& first) {
        const op::TileView strip = left.factor.alongDepth
                                       ? declareLines(body, "strip", stripRows, left.depth.most)
                                       : declarePanels(body, "strip", stripRows, left.depth.most, stripRows);
        const op::TileView staged{strip.storage, {{{strip.axes[0].stride}, strip.axes[1]}}};
        stage(body, left.withOwn({left.own.first + first, stripRows, stripRows}), staged);
        prefetchShare(body, left.withOwn({left.own.first + first + stripRows, stripRows, stripRows}), 0, 1);
        if (next)
            prefetchShare(body, *next, floorDiv(first, stripRows), (left.own.most + stripRows - 1) / stripRows);
        const Expr count = stripRows == rows ? rows : min(left.own.count - first, stripRows);
        op::Dot dot = dotOf({sums.storage, sums.axes, sums.at(first, 0)}, staged, right, {0, count, stripRows}, columns,
                            left.depth);
        dot.adds = adds;
        body.add(std::move(dot));
    });
}
} // namespace tileroll
