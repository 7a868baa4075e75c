// The waves of a workgroup share the tile as a grid, and each lane keeps a rectangle of sums in registers. A block of
// a factor passes from memory through registers to shared storage, where it lies as it did in memory.
#include "transforms/product/product_tiles.hpp"

#include "transforms/product/matrix_instructions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using LanePart = MatrixInstruction::LanePart;
using Shape = std::array<int, 3>;
using Values = std::vector<Expr>;

constexpr int sumBytesPerWorkitem = 128;
constexpr int mostSumsPerWorkitem = 256;
constexpr int blockDepthBytes = 128;
constexpr int longestSide = 1024;
constexpr int mostHalvings = 20;

int powerOfTwoFor(std::int64_t wanted) {
    return int(std::bit_ceil(std::uint64_t(std::clamp<std::int64_t>(wanted, 1, longestSide))));
}

/// The rows of the left factor, or the columns of the right.
struct Side {
    int waves = 1;
    /// How many a wave has, and how many of those one lane supplies to the instructions.
    int perWave = 1;
    int perLane = 1;
    Expr tileStart{};
    /// Within the tile.
    Expr waveStart{};
    StorageId shared{};
    /// For each load that the factor's value uses, where it waits on its way to shared storage.
    std::vector<std::pair<Expr, StorageId>> fetched{};

    int size() const { return waves * perWave; }
};

/// A work-item's element of a block, while it is moved.
struct Element {
    DimensionId own;
    DimensionId k;
    Expr kIndex;
    Expr inRegisters;
    Expr inShared;
};

class GpuTile {
public:
    GpuTile(KernelGraph& graph, Path& path, Product& product)
        : graph_(graph), path_(path), product_(product),
          instruction_(matrixInstructionFor(graph.machine, product.factors[0].value.type().element,
                                            product.factors[1].value.type().element, product.sumType)),
          layout_(instruction_.layout), factorBytes_(sizeOf(instruction_.factorType)),
          run_(graph.machine.vectorBytes / factorBytes_) {
        int shrink = graph.shrink;
        do
            chooseShape(shrink);
        while (!fits() && ++shrink < mostHalvings);
        path.notes.push_back(fmt::format("tiles of {} by {}, {} deep, with {}", sides_[0].size(), sides_[1].size(),
                                         depth_, isLanewise() ? "multiply-adds" : instruction_.function));
    }

    Block build() {
        placeLanes();
        Block tile(graph_);
        const int results = instruction_.resultsPerLane();
        sums_ = declare(tile, Storage::Kind::Register, "sums", product_.sumType, sumsPerWorkitem());
        repeat(graph_, tile, "part", sumsPerWorkitem() / results, Kind::Unrolled, [&](Block& body, const Expr& part) {
            body.store(sums_, zero(Type(product_.sumType, results)), part * results);
        });
        TiledProduct& parts = path_.product.emplace(TiledProduct{.sums = sums_, .zeroing = tile.operations().back()});
        // An instruction adds up its 16-bit products before it rounds, though some then truncate.
        const int termsPerRounding = factorBytes_ == 2 ? 8 : 1;
        parts.accurateSteps = std::max(longestProductChain * termsPerRounding / depth_, 1);
        for (const int side : {0, 1})
            declareStaging(tile, side);
        parts.depthLoop = product_.addDepthLoop(tile, depth_, [&](Block& body, const Expr& start) {
            for (const int side : {0, 1})
                fetch(body, side, start);
            parts.fetches = body.operations();
            body.add(op::Barrier{});
            for (const int side : {0, 1})
                share(body, side, start);
            body.add(op::Barrier{});
            multiply(body);
            parts.multiplication = body.operations().back();
        });
        finish(tile);
        return tile;
    }

private:
    bool isLanewise() const { return instruction_.function.empty(); }
    int sumsPerWorkitem() const { return sides_[0].perWave * sides_[1].perWave / graph_.machine.waveSize; }
    int stepDepth() const { return countOf(layout_.depthPart) * run_; }

    int countOf(LanePart part) const {
        return part == LanePart::None    ? 1
               : part == LanePart::Minor ? layout_.minors
                                         : graph_.machine.waveSize / layout_.minors;
    }

    Expr indexOf(LanePart part) const { return part == LanePart::None ? 0 : lane_[part == LanePart::Minor]; }

    bool fits() const {
        return (sharedSize(0) + sharedSize(1)) * factorBytes_ < graph_.machine.sharedBytes &&
               sumsPerWorkitem() <= mostSumsPerWorkitem;
    }

    /// Rows, columns and depth, for a tile of `area` elements before it is halved `shrink` times.
    Shape shapeOf(std::int64_t area, int shrink) const {
        area = std::max<std::int64_t>(area >> shrink, 1);
        const int columns = powerOfTwoFor(std::int64_t{1} << std::bit_width(std::uint64_t(area)) / 2);
        return {powerOfTwoFor(area / columns), columns,
                powerOfTwoFor(blockDepthBytes / factorBytes_ >> (isLanewise() + (shrink + 1) / 2))};
    }

    Shape wantedShape(int shrink) const {
        // Without vectors every element in flight takes a register and an address, so the tile stays small.
        const Shape usual =
            shapeOf(graph_.workgroupSize * sumBytesPerWorkitem / sizeOf(product_.sumType), shrink + !path_.useVectors);
        const std::vector<std::int64_t>& asked = graph_.schedule.tile;
        Shape shape = asked.size() == 1 ? shapeOf(asked[0], shrink) : usual;
        const std::array axes{product_.factors[0].axis, product_.factors[1].axis, product_.depth};
        for (std::size_t i = 0; i < shape.size(); ++i) {
            std::int64_t size = asked.size() > 1 && i < asked.size() ? asked[i] >> (shrink + (i > 0)) / 2 : shape[i];
            size = std::min(size, product_.extentOf(axes[i]).asInteger().value_or(size));
            shape[i] = std::min(powerOfTwoFor(size), path_.useVectors ? longestSide : usual[i]);
        }
        return shape;
    }

    void chooseShape(int shrink) {
        const Shape shape = wantedShape(shrink);
        const std::array least{countOf(layout_.own[0]) * layout_.rowsSupplied, countOf(layout_.own[1])};
        for (const int side : {0, 1})
            sides_[side] = {.perWave = std::max(shape[side], least[side])};
        for (int waves = graph_.workgroupSize / graph_.machine.waveSize; waves > 1; waves /= 2) {
            const int side = sides_[0].perWave < sides_[1].perWave || sides_[0].perWave == least[0];
            sides_[side].waves *= 2;
            sides_[side].perWave = std::max(sides_[side].perWave / 2, least[side]);
        }
        for (const int side : {0, 1})
            sides_[side].perLane = sides_[side].perWave / countOf(layout_.own[side]);
        depth_ = std::max(shape[2], stepDepth());
    }

    /// Workitem -Tile-> (wave's row, wave's column, lane's major, lane's minor)
    void placeLanes() {
        CoordinateGraph& coordinates = graph_.coordinates;
        const std::vector parts{coordinates.add(Dimension::Kind::Linear, "wave_row", sides_[0].waves),
                                coordinates.add(Dimension::Kind::Linear, "wave_column", sides_[1].waves),
                                coordinates.add(Dimension::Kind::Linear, "lane_major", countOf(LanePart::Major)),
                                coordinates.add(Dimension::Kind::Linear, "lane_minor", countOf(LanePart::Minor))};
        coordinates.connect(Tile{}, {graph_.workitem}, parts);
        for (const int side : {0, 1}) {
            sides_[side].tileStart = product_.cutIntoTiles(product_.factors[side].axis, sides_[side].size());
            sides_[side].waveStart = coordinates.variable(parts[side]) * sides_[side].perWave;
            lane_[side] = coordinates.variable(parts[2 + side]);
        }
    }

    static StorageId declare(Block& block, Storage::Kind kind, std::string name, DataType type, std::int64_t size) {
        return block.declare({.kind = kind, .name = std::move(name), .type = type, .size = size});
    }

    // A block in shared storage is a number of lines, each contiguous in memory.

    bool alongDepth(int side) const { return product_.factors[side].alongDepth; }
    int lineLength(int side) const { return alongDepth(side) ? depth_ : sides_[side].size(); }
    int lineCount(int side) const { return alongDepth(side) ? sides_[side].size() : depth_; }
    std::int64_t sharedSize(int side) const { return *lineStart(side, lineCount(side)).asInteger(); }

    Expr lineStart(int side, const Expr& line) const {
        const int linesPerLane = alongDepth(side) ? sides_[side].perLane : run_;
        return line * lineLength(side) +
               floorDiv(line, linesPerLane) * (layout_.padding[alongDepth(side)] / factorBytes_);
    }

    int vectorLanes(int elementBytes, int most) const {
        if (elementBytes == 0 || !path_.useVectors || !graph_.willHave(Property::Vectorised))
            return 1;
        return std::min({graph_.machine.vectorBytes / elementBytes, std::max(most, 1),
                         graph_.schedule.vector ? graph_.schedule.vector : longestSide});
    }

    int fetchLanes(int side) const {
        const int perWorkitem = sides_[side].size() * depth_ / graph_.workgroupSize;
        return vectorLanes(product_.factors[side].contiguousBytes, std::min(lineLength(side), perWorkitem));
    }

    int fetchTurns(int side) const {
        return std::max(sides_[side].size() * depth_ / (fetchLanes(side) * graph_.workgroupSize), 1);
    }

    void declareStaging(Block& tile, int side) {
        const Factor& factor = product_.factors[side];
        const std::string name = side == 0 ? "left" : "right";
        sides_[side].shared = declare(tile, Storage::Kind::Shared, name, instruction_.factorType, sharedSize(side));
        const Expr value = IndexWalker(graph_.coordinates).resolve(factor.value);
        for (const OperationId id : factor.loads) {
            const Expr result = graph_.control.get<op::Load>(id).result;
            if (dependsOn(value, result))
                sides_[side].fetched.emplace_back(result, declare(tile, Storage::Kind::Register, name + "_fetched",
                                                                  result.type().element,
                                                                  std::int64_t{fetchTurns(side)} * fetchLanes(side)));
        }
    }

    /// The position `start + lane`. Where the path can assume whole vectors, their lanes share one guard.
    DimensionId vectorPosition(DimensionId axis, const Expr& start, const Expr& lane, int lanes) {
        const Expr isWhole = equal(mod(product_.extentOf(axis), lanes), 0);
        if (lanes == 1 || isWhole.isFalse() || isWhole.time() > Time::Plan || !path_.mayAssume)
            return product_.position(axis, start + lane);
        path_.assume(isWhole);
        CoordinateGraph& coordinates = graph_.coordinates;
        const Dimension whole = coordinates[axis];
        const DimensionId vector =
            coordinates.add(Dimension::Kind::Linear, whole.name + "_vector", floorDiv(whole.extent, lanes));
        const DimensionId position = coordinates.add(Dimension::Kind::Axis, whole.name, whole.extent);
        coordinates.connect(Flatten{}, {coordinates.derive(floorDiv(start, lanes))}, {vector});
        coordinates.connect(Flatten{true}, {vector, coordinates.derive(lane)}, {position});
        return position;
    }

    /// Neighbouring work-items take neighbouring vectors of the block that starts at the depth `start`.
    void forEachElement(Block& block, int side, const Expr& start,
                        const std::function<void(Block&, const Element&)>& visit) {
        const int lanes = fetchLanes(side);
        const int perLine = lineLength(side) / lanes;
        const DimensionId own = product_.factors[side].axis;
        const Expr ownStart = sides_[side].tileStart;
        repeat(graph_, block, "turn", fetchTurns(side), Kind::Unrolled, [&](Block& turnBody, const Expr& turn) {
            CoordinateGraph& coordinates = graph_.coordinates;
            const DimensionId number = coordinates.add(Dimension::Kind::Linear, "vector", perLine * lineCount(side));
            coordinates.connect(Flatten{}, {coordinates.derive(turn), graph_.workitem}, {number});
            const Expr line = floorDiv(coordinates.variable(number), perLine);
            const Expr first = mod(coordinates.variable(number), perLine) * lanes;
            repeat(graph_, turnBody, "lane", lanes, Kind::Vectorised, [&](Block& body, const Expr& lane) {
                const Expr inRegisters = turn * lanes + lane;
                const Expr inShared = lineStart(side, line) + first + lane;
                if (alongDepth(side))
                    visit(body, {product_.position(own, ownStart + line),
                                 vectorPosition(product_.depth, start + first, lane, lanes), start + first + lane,
                                 inRegisters, inShared});
                else
                    visit(body, {vectorPosition(own, ownStart + first, lane, lanes),
                                 product_.position(product_.depth, start + line), start + line, inRegisters, inShared});
            });
        });
    }

    /// Computes nothing, so that nothing waits for the loads until `share`.
    void fetch(Block& block, int side, const Expr& start) {
        forEachElement(block, side, start, [&](Block& body, const Element& element) {
            Cloner loaded = product_.load(body, product_.factors[side], element.own, element.k);
            for (const auto& [result, registers] : sides_[side].fetched)
                body.store(registers, loaded(result), element.inRegisters);
        });
    }

    void share(Block& block, int side, const Expr& start) {
        const Factor& factor = product_.factors[side];
        forEachElement(block, side, start, [&](Block& body, const Element& element) {
            Cloner cloner = product_.clonerAt(factor, element.own, element.k);
            for (const auto& [result, registers] : sides_[side].fetched)
                cloner.rename(result, body.load(registers, element.inRegisters));
            body.store(sides_[side].shared, product_.valueOf(factor, cloner, instruction_.factorType, element.kIndex),
                       element.inShared);
        });
    }

    /// A lane's values of a factor for one step, by its own axis and then the depth.
    std::vector<Values> readFactor(Block& block, int side, const Expr& step) {
        const Side& s = sides_[side];
        const Expr own = s.waveStart + indexOf(layout_.own[side]) * s.perLane;
        const Expr k = step * stepDepth() + indexOf(layout_.depthPart) * run_;
        const bool isAlongDepth = alongDepth(side);
        const int lanes = isAlongDepth ? run_ : s.perLane;
        std::vector<Values> values(s.perLane, Values(run_));
        for (int line = 0; line < s.perLane * run_ / lanes; ++line) {
            const Expr offset = isAlongDepth ? lineStart(side, own + line) + k : lineStart(side, k + line) + own;
            const Expr vector = loadLanes(graph_, block, s.shared, offset, lanes);
            for (int lane = 0; lane < lanes; ++lane)
                (isAlongDepth ? values[line][lane] : values[lane][line]) = laneOf(vector, lane);
        }
        return values;
    }

    /// Where a lane supplies several rows, they take turns at pairs of values.
    Expr fragment(const std::vector<Values>& factor, int firstRow, int rows, int k) const {
        const int pair = std::min(instruction_.depth, 2);
        Values lanes;
        for (int first = k; first < k + instruction_.depth; first += pair)
            for (int row = firstRow; row < firstRow + rows; ++row)
                lanes.insert(lanes.end(), factor[row].begin() + first, factor[row].begin() + first + pair);
        return packLanes(std::move(lanes));
    }

    /// Of the results of the instruction that has this row and column of a lane's.
    int sumsOffset(int row, int column) const {
        return (row / layout_.rowsSupplied * sides_[1].perLane + column) * instruction_.resultsPerLane();
    }

    void multiplyStep(Block& block, const Expr& step) {
        const std::vector<Values> left = readFactor(block, 0, step);
        const std::vector<Values> right = readFactor(block, 1, step);
        for (int k = 0; k < run_; k += instruction_.depth) {
            for (int row = 0; row < sides_[0].perLane; row += layout_.rowsSupplied) {
                const Expr a = fragment(left, row, layout_.rowsSupplied, k);
                for (int column = 0; column < sides_[1].perLane; ++column) {
                    const Expr b = fragment(right, column, 1, k);
                    const int offset = sumsOffset(row, column);
                    const Expr sum = loadLanes(graph_, block, sums_, offset, instruction_.resultsPerLane());
                    block.store(sums_,
                                isLanewise() ? multiplyAdd(a, b, sum)
                                             : call(sum.type(), instruction_.function, {a, b, sum}),
                                offset);
                }
            }
        }
    }

    void multiply(Block& block) {
        Block steps(graph_);
        // Unrolled, it would have the fragments of several steps in registers at once.
        repeat(graph_, steps, "step", depth_ / stepDepth(), Kind::Serial, [&](Block& body, const Expr& step) {
            multiplyStep(body, step);
        }).pragma = "unroll 1";
        Expr hasResults = boolean(true);
        for (const int side : {0, 1})
            hasResults = hasResults & less(sides_[side].tileStart + sides_[side].waveStart,
                                           product_.extentOf(product_.factors[side].axis));
        block.add(op::Conditional{hasResults}, steps);
    }

    /// Puts the lane's rectangle in row-major order, as vectors of `lanes`.
    StorageId arrangeResults(Block& tile, int columns, int lanes) {
        const int perInstruction = instruction_.resultsPerLane();
        Values sums;
        for (int offset = 0; offset < sumsPerWorkitem(); offset += perInstruction)
            sums.push_back(loadLanes(graph_, tile, sums_, offset, perInstruction));
        const StorageId results =
            declare(tile, Storage::Kind::Register, "results", product_.sumType, sumsPerWorkitem());
        Values vector;
        for (int i = 0; i < sumsPerWorkitem(); ++i) {
            const int rowLane = i / columns / sides_[0].perLane;
            const int row = i / columns % sides_[0].perLane;
            const int columnLane = i % columns / sides_[1].perLane;
            const int column = i % sides_[1].perLane;
            const int value =
                (rowLane * layout_.rowsSupplied + row % layout_.rowsSupplied) * layout_.held[1] + columnLane;
            vector.push_back(laneOf(sums[sumsOffset(row, column) / perInstruction], value));
            if (std::ssize(vector) == lanes)
                tile.store(results, packLanes(std::exchange(vector, {})), i + 1 - lanes);
        }
        return results;
    }

    void finish(Block& tile) {
        const int rows = layout_.held[0] * sides_[0].perLane;
        const int columns = layout_.held[1] * sides_[1].perLane;
        const int lanes = vectorLanes(product_.storedBytes, columns);
        const StorageId results = arrangeResults(tile, columns, lanes);
        const Expr firstRow = sides_[0].tileStart + sides_[0].waveStart + lane_[0] * rows;
        const Expr firstColumn = sides_[1].tileStart + sides_[1].waveStart + lane_[1] * columns;
        repeat(graph_, tile, "row", rows, Kind::Unrolled, [&](Block& rowBody, const Expr& row) {
            repeat(graph_, rowBody, "column", columns / lanes, Kind::Unrolled, [&](Block& vector, const Expr& column) {
                repeat(graph_, vector, "lane", lanes, Kind::Vectorised, [&](Block& body, const Expr& lane) {
                    const Expr sum = body.load(results, row * columns + column * lanes + lane);
                    product_.addEpilogue(
                        body, product_.position(product_.factors[0].axis, firstRow + row),
                        vectorPosition(product_.factors[1].axis, firstColumn + column * lanes, lane, lanes), sum);
                });
            });
        });
    }

    KernelGraph& graph_;
    Path& path_;
    Product& product_;
    MatrixInstruction instruction_;
    MatrixInstruction::Layout layout_;
    int factorBytes_;
    /// How many neighbours along the depth a lane takes in one step.
    int run_;
    std::array<Side, 2> sides_{};
    int depth_ = 1;
    /// Major and minor.
    std::array<Expr, 2> lane_{};
    StorageId sums_{};
};

} // namespace

Block tileOnGpu(KernelGraph& graph, Path& path, Product& product) {
    return GpuTile(graph, path, product).build();
}

} // namespace tileroll
