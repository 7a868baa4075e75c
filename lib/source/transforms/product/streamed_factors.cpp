// The part of VectorTiles that multiplies a few staged rows by a factor straight from memory.
#include "transforms/product/vector_tiles.hpp"
#include "transforms/vector/lane_layout.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tileroll {
namespace {

// How far ahead to prefetch: along each line of a streamed factor if they are long, and otherwise across the lines.
constexpr int bytesAheadInLine = 2048;
constexpr int bytesAheadOverLines = 4096;

/// Lane n of the result, counted through its vectors, is the sum of the lanes of `vectors[n]`.
std::vector<Expr> sumsOfLanes(std::vector<Expr> vectors) {
    const int lanes = vectors.front().type().lanes;
    // Shuffles within 16 bytes are the cheapest, so those come first.
    const int block = std::min(16 / sizeOf(vectors.front().type().element), lanes);
    for (int summed = 1; summed < lanes; summed *= 2) {
        std::array<std::vector<int>, 2> picks;
        for (int lane = 0; lane < lanes; ++lane) {
            const int first = lane / block * block, within = lane % block;
            const int even =
                summed < block ? first + 2 * within % block + (2 * within / block) * lanes : 2 * first + within;
            picks[0].push_back(even);
            picks[1].push_back(even + (summed < block ? 1 : block));
        }
        std::vector<Expr> halved;
        for (std::size_t n = 0; n < vectors.size(); n += 2) {
            const Expr &a = vectors[n], &b = vectors[std::min(n + 1, vectors.size() - 1)];
            halved.push_back(permuted(a, b, picks[0]) + permuted(a, b, picks[1]));
        }
        vectors = std::move(halved);
    }
    return vectors;
}

Expr someLanes(const Expr& vector, int first, int count) {
    std::vector<int> picks(count);
    std::iota(picks.begin(), picks.end(), first);
    return count == 1 ? laneOf(vector, first) : permuted(vector, vector, picks);
}

/// So many lines of `bytes` each are far enough ahead to ask the cache for: a multiple of `least`.
Expr linesAhead(const Expr& bytes, int least) {
    return least * max(floorDiv(bytesAheadOverLines / least, max(atLargestSizes(bytes), 1)), 1);
}

} // namespace

int VectorTiles::fewRowsFor(const Factor& factor) {
    // Along the depth, every four rows unpack the factor again.
    return factor.alongDepth ? (factor.period > 0 ? 8 : 0) : factor.contiguousBytes > 0 ? 16 : 0;
}

int VectorTiles::wordsPerStep(const Factor& streamed) const {
    // A step asks the cache for one line.
    const int line = streamsLargeFactors && streamed.alongDepth && streamed.contiguousBytes > 0 && unit.lanes > 1
                         ? graph_.machine.cacheLineBytes / streamed.contiguousBytes
                         : 0;
    return std::max({streamed.chunk, streamed.period * unit.lanes, unit.group * unit.lanes, line}) / unit.group;
}

int VectorTiles::depthGrain(const Factor& streamed) const {
    return std::max(wordsPerStep(streamed), linesAtOnce) * unit.group;
}

void VectorTiles::stream(Block& block, const op::TileView& sums, const op::TileView& few, const Span& rows,
                         const FactorBlock& streamed, const Expr& adds) {
    if (streamed.factor.alongDepth)
        streamAlongDepth(block, sums, few, rows, streamed, adds);
    else
        streamAlongOwn(block, sums, few, rows, streamed);
}

// Each result has a vector of partial sums, whose lanes are added at the end.
void VectorTiles::streamAlongDepth(Block& block, const op::TileView& sums, const op::TileView& few, const Span& rows,
                                   const FactorBlock& streamed, const Expr& adds) {
    const int height = std::min(int(std::bit_ceil(unsigned(rows.most))), unit.registers / 2 / linesAtOnce);
    const int step = wordsPerStep(streamed.factor), lanes = unit.lanes;
    // The results that are neighbours in `sums` are numbered together.
    const bool byRows = sums.axes[0].stride == 1;
    // Memory is fastest for several long runs, so a large factor's lines come from the four quarters of its block.
    const Expr quarter = ceilDiv(streamed.own.count, linesAtOnce);
    const auto lineAt = [&](const Expr& j, int line) {
        return streamsLargeFactors ? floorDiv(j, linesAtOnce) + line * quarter : j + line;
    };
    const auto numberOf = [&](int row, int line) { return byRows ? line * height + row : row * linesAtOnce + line; };
    const int bytes = std::max(streamed.factor.contiguousBytes, 1);
    const Expr ahead = linesAhead(graph_.coordinates[streamed.factor.depth].extent * bytes, linesAtOnce);
    // Of packed weights, two take a byte.
    const int depthAhead = bytesAheadInLine / bytes * (streamed.factor.chunk > 1 ? 2 : 1);
    // Past the end the last line is read again, which needs no guard.
    const Expr lines = graph_.coordinates[streamed.factor.axis].extent;
    const auto within = [&](const Expr& line) {
        return mod(lines, linesAtOnce) == Expr(0) ? line : min(line, lines - 1 - streamed.own.first);
    };
    inSteps(graph_, block, "column", streamed.own.count, streamed.own.most, linesAtOnce,
            [&](Block& columns, const Expr& j) {
                inSteps(graph_, columns, "row", rows.count, rows.most, height, [&](Block& patch, const Expr& i) {
                    const StorageId partial = patch.declare({.kind = Storage::Kind::Register,
                                                             .name = "partial_sums",
                                                             .type = unit.sum,
                                                             .size = height * linesAtOnce * lanes});
                    for (int n = 0; n < height * linesAtOnce; ++n)
                        patch.store(partial, zero(Type(unit.sum, lanes)), n * lanes);
                    const auto multiplyVector = [&](Block& body, int line, const Expr& k, int number) {
                        if (number == 0 && streamsLargeFactors)
                            streamed.prefetch(body, lineAt(j, line), k * unit.group + depthAhead);
                        else if (number == 0)
                            streamed.prefetch(body, j + line + ahead, k * unit.group);
                        const Expr words =
                            wordsAlongDepth(body, streamed, within(lineAt(j, line)), k, number, &streamed.factor);
                        for (int row = 0; row < height; ++row) {
                            const int offset = numberOf(row, line) * lanes;
                            const Expr other =
                                loadLanes(graph_, body, few.storage,
                                          few.at(min(i + row, rows.count - 1), k + number * lanes), lanes);
                            body.store(partial,
                                       unit.multiplyAdd(other, words, loadLanes(graph_, body, partial, offset, lanes)),
                                       offset);
                        }
                    };
                    // The lines take turns, so that an addition need not wait for the one before it.
                    inSteps(graph_, patch, "depth", wordsIn(streamed.depth), streamed.depth.most / unit.group, step,
                            [&](Block& steps, const Expr& k) {
                                asOneBlock(steps, [&](Block& body) {
                                    for (int n = 0; n < step / lanes * linesAtOnce; ++n)
                                        multiplyVector(body, n % linesAtOnce, k, n / linesAtOnce);
                                });
                            });
                    std::vector<Expr> vectors;
                    for (int n = 0; n < height * linesAtOnce; ++n)
                        vectors.push_back(loadLanes(graph_, patch, partial, n * lanes, lanes));
                    vectors = sumsOfLanes(std::move(vectors));
                    const int run = std::min(byRows ? height : streamsLargeFactors ? 1 : linesAtOnce, lanes);
                    for (int row = 0; row < height; row += byRows ? run : 1)
                        for (int line = 0; line < linesAtOnce; line += byRows ? 1 : run) {
                            const int n = numberOf(row, line);
                            const Expr offset = sums.at(i + row, lineAt(j, line)),
                                       sum = someLanes(vectors[n / lanes], n % lanes, run);
                            const Expr before = loadLanes(graph_, patch, sums.storage, offset, run);
                            patch.store(sums.storage, select(adds, before + sum, sum), offset);
                        }
                });
            });
}

// The registers hold a patch of the streamed factor, and the rows' sums pass over it.
void VectorTiles::streamAlongOwn(Block& block, const op::TileView& sums, const op::TileView& few, const Span& rows,
                                 const FactorBlock& streamed) {
    const int lanes = unit.lanes, vectors = unit.blockFor(streamed.own.most)[1] / lanes;
    const int bytes = streamed.factor.contiguousBytes;
    const Expr lineBytes = min(graph_.coordinates[streamed.factor.axis].extent, streamed.own.most) * bytes;
    const Expr ahead = linesAhead(lineBytes, linesAtOnce * unit.group);
    inSteps(graph_, block, "depth", wordsIn(streamed.depth), streamed.depth.most / unit.group, linesAtOnce,
            [&](Block& depths, const Expr& k) {
                inSteps(graph_, depths, "column", streamed.own.count, streamed.own.most, vectors * lanes,
                        [&](Block& columns, const Expr& j) {
                            const StorageId patch = columns.declare({.kind = Storage::Kind::Register,
                                                                     .name = "patch",
                                                                     .type = unit.wordType(),
                                                                     .size = linesAtOnce * vectors * lanes});
                            asOneBlock(columns, [&](Block& body) {
                                for (int line = 0; line < linesAtOnce * unit.group; ++line)
                                    for (int along = 0; along < vectors * lanes;
                                         along += graph_.machine.cacheLineBytes / bytes)
                                        streamed.prefetch(body, j + along, k * unit.group + line + ahead);
                                for (int n = 0; n < linesAtOnce * vectors; ++n)
                                    body.store(patch,
                                               wordsAlongOwn(body, streamed, j + n % vectors * lanes, k + n / vectors),
                                               n * lanes);
                            });
                            inSteps(graph_, columns, "row", rows.count, rows.most, 1, [&](Block& body, const Expr& i) {
                                std::vector<Expr> factors;
                                for (int line = 0; line < linesAtOnce; ++line)
                                    factors.push_back(inEveryLane(body.load(few.storage, few.at(i, k + line)), lanes));
                                for (int v = 0; v < vectors; ++v) {
                                    Expr sum = zero(Type(unit.sum, lanes));
                                    for (int line = 0; line < linesAtOnce; ++line)
                                        sum = unit.multiplyAdd(
                                            factors[line],
                                            loadLanes(graph_, body, patch, (line * vectors + v) * lanes, lanes), sum);
                                    const Expr offset = sums.at(i, j + v * lanes);
                                    body.store(sums.storage, loadLanes(graph_, body, sums.storage, offset, lanes) + sum,
                                               offset);
                                }
                            });
                        });
            });
}
} // namespace tileroll
