#include "transforms/product/wave_grid.hpp"

#include <algorithm>
#include <utility>

namespace tileroll {
namespace {

int countOf(const Machine& machine, const MatrixInstruction& instruction, MatrixInstruction::LanePart part) {
    using enum MatrixInstruction::LanePart;
    return part == None ? 1 : part == Minor ? instruction.layout.minors : machine.waveSize / instruction.layout.minors;
}

/// How many neighbours along the depth a lane takes in one step.
int runOf(const Machine& machine, const MatrixInstruction& instruction) {
    return std::max(machine.vectorBytes / sizeOf(instruction.factorType), instruction.depth);
}

} // namespace

WaveGrid::WaveGrid(KernelGraph& graph, MatrixInstruction matrixInstruction, std::array<int, 2> block,
                   std::array<int, 2> waves)
    : instruction(std::move(matrixInstruction)), graph_(graph), block_(block), waves_(waves) {}

std::array<int, 3> WaveGrid::leastOf(const Machine& machine, const MatrixInstruction& instruction) {
    const MatrixInstruction::Layout& layout = instruction.layout;
    return {countOf(machine, instruction, layout.own[0]) * layout.rowsSupplied,
            countOf(machine, instruction, layout.own[1]),
            countOf(machine, instruction, layout.depthPart) * runOf(machine, instruction)};
}

int WaveGrid::perLane(int side) const {
    return block_[side] / countOf(graph_.machine, instruction, instruction.layout.own[side]);
}

Expr WaveGrid::waveStart(int side) const {
    const Expr wave = floorDiv(graph_.coordinates.variable(graph_.workitem), graph_.machine.waveSize);
    return (side == 0 ? floorDiv(wave, waves_[1]) : mod(wave, waves_[1])) * block_[side];
}

Expr WaveGrid::lanePart(LanePart part) const {
    const Expr workitem = graph_.coordinates.variable(graph_.workitem);
    return mod(part == LanePart::Major ? floorDiv(workitem, instruction.layout.minors) : workitem,
               countOf(graph_.machine, instruction, part));
}

std::array<op::TileView::Axis, 2> WaveGrid::layoutOf(int side, bool alongDepth, int depth) const {
    const int length = alongDepth ? depth : size(side),
              linesPerLane = alongDepth ? perLane(side) : runOf(graph_.machine, instruction);
    const op::TileView::Axis lines{length, linesPerLane,
                                   linesPerLane * length +
                                       instruction.layout.padding[alongDepth] / sizeOf(instruction.factorType)};
    return alongDepth ? std::array{lines, op::TileView::Axis{}} : std::array{op::TileView::Axis{}, lines};
}

std::int64_t WaveGrid::elementsOf(int side, bool alongDepth, int depth) const {
    return *layoutOf(side, alongDepth, depth)[!alongDepth].at(alongDepth ? size(side) : depth).asInteger();
}

op::TileView WaveGrid::declareFactor(Block& block, std::string name, int side, bool alongDepth, int depth) const {
    return {block.declare({.kind = Storage::Kind::Shared,
                           .name = std::move(name),
                           .type = instruction.factorType,
                           .size = elementsOf(side, alongDepth, depth)}),
            layoutOf(side, alongDepth, depth)};
}

StorageId WaveGrid::declareSums(Block& block, std::string name, DataType type) const {
    const StorageId sums = block.declare(
        {.kind = Storage::Kind::Register, .name = std::move(name), .type = type, .size = sumsPerWorkitem()});
    forEachVector(block, [&](Block& body, const Expr& offset) {
        body.store(sums, zero(Type(type, instruction.resultsPerLane())), offset);
    });
    return sums;
}

void WaveGrid::forEachVector(Block& block, const Fill& fill) const {
    const int results = instruction.resultsPerLane();
    repeat(graph_, block, "part", sumsPerWorkitem() / results, op::ForLoop::Kind::Unrolled,
           [&](Block& body, const Expr& part) { fill(body, part * results); });
}

/// Of the results of the instruction that has this row and column of those that a lane supplies.
int WaveGrid::sumsOffset(int row, int column) const {
    return (row / instruction.layout.rowsSupplied * perLane(1) + column) * instruction.resultsPerLane();
}

Expr WaveGrid::rowOfSum(const Expr& offset) const {
    const MatrixInstruction::Layout& layout = instruction.layout;
    const Expr value = floorDiv(mod(offset, instruction.resultsPerLane()), layout.held[1]);
    return floorDiv(value, layout.rowsSupplied) * perLane(0) +
           floorDiv(offset, instruction.resultsPerLane() * perLane(1)) * layout.rowsSupplied +
           mod(value, layout.rowsSupplied);
}

StorageId WaveGrid::inRowOrder(Block& block, StorageId sums, int lanes) const {
    const MatrixInstruction::Layout& layout = instruction.layout;
    const int perInstruction = instruction.resultsPerLane(), columns = held(1);
    Values vectors;
    for (int offset = 0; offset < sumsPerWorkitem(); offset += perInstruction)
        vectors.push_back(loadLanes(graph_, block, sums, offset, perInstruction));
    const StorageId results = block.declare(
        {.kind = Storage::Kind::Register, .name = "results", .type = graph_[sums].type, .size = sumsPerWorkitem()});
    Values vector;
    for (int i = 0; i < sumsPerWorkitem(); ++i) {
        const int rowLane = i / columns / perLane(0), row = i / columns % perLane(0);
        const int columnLane = i % columns / perLane(1), column = i % perLane(1);
        const int value = (rowLane * layout.rowsSupplied + row % layout.rowsSupplied) * layout.held[1] + columnLane;
        vector.push_back(laneOf(vectors[sumsOffset(row, column) / perInstruction], value));
        if (std::ssize(vector) == lanes)
            block.store(results, packLanes(std::exchange(vector, {})), i + 1 - lanes);
    }
    return results;
}

Expr WaveGrid::acrossRow(Block& block, ReduceKind kind, Expr value) const {
    for (int mask = 1; mask < instruction.layout.minors; mask *= 2) {
        const Expr own = graph_.local("in_lane", value.type()), other = graph_.local("in_partner", value.type());
        block.add(op::Assign{own, value});
        block.add(op::Shuffle{other, own, mask});
        value = combine(kind, own, other);
    }
    return value;
}

op::Dot WaveGrid::dotOf(StorageId sums, const op::TileView& left, const op::TileView& right, const Expr& rows,
                        const Expr& columns, const Expr& depth, int mostDepth) const {
    return {{sums}, left, right, rows, columns, depth, {size(0), size(1), mostDepth}, block_, instruction.function};
}

/// A lane's values of a factor for the step from `k`, by its own axis and then the depth.
std::vector<WaveGrid::Values> WaveGrid::readFactor(Block& block, const op::TileView& tile, int side,
                                                   const Expr& k) const {
    const MatrixInstruction::Layout& layout = instruction.layout;
    const int run = runOf(graph_.machine, instruction);
    Expr supplier = lanePart(layout.own[side]);
    if (side == 0 && layout.alternatesRows)
        supplier = mod(supplier, 2) * layout.held[0] + floorDiv(supplier, 2);
    const Expr own = waveStart(side) + supplier * perLane(side), first = k + lanePart(layout.depthPart) * run;
    const bool alongDepth = tile.axes[1].run == 0;
    const int lanes = alongDepth ? run : perLane(side);
    std::vector<Values> values(perLane(side), Values(run));
    for (int line = 0; line < perLane(side) * run / lanes; ++line) {
        const Expr vector = loadLanes(graph_, block, tile.storage,
                                      alongDepth ? tile.at(own + line, first) : tile.at(own, first + line), lanes);
        for (int lane = 0; lane < lanes; ++lane)
            (alongDepth ? values[line][lane] : values[lane][line]) = laneOf(vector, lane);
    }
    return values;
}

/// Where a lane supplies several rows, they take turns at 32-bit words.
Expr WaveGrid::fragment(const std::vector<Values>& factor, int firstRow, int rows, int k) const {
    const int word = std::clamp(4 / sizeOf(instruction.factorType), 1, instruction.depth);
    Values lanes;
    for (int first = k; first < k + instruction.depth; first += word)
        for (int row = firstRow; row < firstRow + rows; ++row)
            lanes.insert(lanes.end(), factor[row].begin() + first, factor[row].begin() + first + word);
    return packLanes(std::move(lanes));
}

void WaveGrid::expand(Block& block, const op::Dot& dot) const {
    const auto multiplyStep = [&](Block& body, const Expr& step) {
        const std::vector<Values> left = readFactor(body, dot.left, 0, step),
                                  right = readFactor(body, dot.right, 1, step);
        for (int k = 0; k < runOf(graph_.machine, instruction); k += instruction.depth)
            for (int row = 0; row < perLane(0); row += instruction.layout.rowsSupplied) {
                const Expr a = fragment(left, row, instruction.layout.rowsSupplied, k);
                for (int column = 0; column < perLane(1); ++column) {
                    const Expr b = fragment(right, column, 1, k);
                    const int offset = sumsOffset(row, column);
                    const Expr sum = loadLanes(graph_, body, dot.sums.storage, offset, instruction.resultsPerLane());
                    body.store(dot.sums.storage,
                               instruction.isLanewise() ? multiplyAdd(a, b, sum)
                                                        : call(sum.type(), instruction.function, {a, b, sum}),
                               offset);
                }
            }
    };
    when(graph_, block, less(waveStart(0), dot.rows) & less(waveStart(1), dot.columns), [&](Block& body) {
        // Unrolled, it would have the fragments of several steps in registers at once.
        inSteps(graph_, body, "step", dot.depth, dot.shape[2], leastOf(graph_.machine, instruction)[2], multiplyStep)
            .pragma = "unroll 1";
    });
}

Block expandForWaves(KernelGraph& graph, const op::Dot& dot) {
    const DataType factor = graph[dot.left.storage].type, sum = graph[dot.sums.storage].type;
    Block block(graph);
    WaveGrid(graph,
             dot.instruction.empty() ? lanewiseInstruction(sum)
                                     : matrixInstructionFor(graph.machine, factor, factor, sum),
             dot.block, {dot.shape[0] / dot.block[0], dot.shape[1] / dot.block[1]})
        .expand(block, dot);
    return block;
}
} // namespace tileroll
