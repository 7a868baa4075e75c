// The waves of a workgroup share a tile of sums as a grid, and each lane keeps a rectangle of them in registers. This
// is all that knows an instruction's layout: others ask it for a lane's rows and columns.
#pragma once

#include "transforms/block.hpp"
#include "transforms/product/matrix_instructions.hpp"

namespace tileroll {
class WaveGrid {
public:
    /// `block` has the rows and columns of one wave, and `waves` how many lie along each side.
    WaveGrid(KernelGraph& graph, MatrixInstruction matrixInstruction, std::array<int, 2> block,
             std::array<int, 2> waves);

    /// The fewest rows and columns of a wave, and the least depth of a Dot.
    static std::array<int, 3> leastOf(const Machine& machine, const MatrixInstruction& instruction);

    int size(int side) const { return block_[side] * waves_[side]; }
    /// The rows, or the columns, of a lane's rectangle, and the first of them.
    int held(int side) const { return instruction.layout.held[side] * perLane(side); }
    Expr firstHeld(int side) const {
        return waveStart(side) + lanePart(side == 0 ? LanePart::Major : LanePart::Minor) * held(side);
    }
    int sumsPerWorkitem() const { return held(0) * held(1); }

    /// The layout in shared storage of a block of a factor, whose lines lie as in memory; and its elements.
    std::array<op::TileView::Axis, 2> layoutOf(int side, bool alongDepth, int depth) const;
    std::int64_t elementsOf(int side, bool alongDepth, int depth) const;
    op::TileView declareFactor(Block& block, std::string name, int side, bool alongDepth, int depth) const;
    StorageId declareSums(Block& block, std::string name, DataType type) const;
    /// Adds a loop over the vectors of sums, with their offsets.
    void forEachVector(Block& block, const Fill& fill) const;
    /// The row of the lane's rectangle that a sum belongs to.
    Expr rowOfSum(const Expr& offset) const;
    op::Dot dotOf(StorageId sums, const op::TileView& left, const op::TileView& right, const Expr& rows,
                  const Expr& columns, const Expr& depth, int mostDepth) const;

    /// Gives registers with the lane's rectangle in row-major order, as vectors of `lanes`.
    StorageId inRowOrder(Block& block, StorageId sums, int lanes) const;
    /// Merges `value` among the lanes that hold the same row.
    Expr acrossRow(Block& block, ReduceKind kind, Expr value) const;

    /// Reads fragments from shared storage, and issues the instructions.
    void expand(Block& block, const op::Dot& dot) const;

    MatrixInstruction instruction;

private:
    using LanePart = MatrixInstruction::LanePart;
    using Values = std::vector<Expr>;

    /// How many rows or columns one lane supplies to the instructions.
    int perLane(int side) const;
    Expr waveStart(int side) const;
    Expr lanePart(LanePart part) const;
    std::vector<Values> readFactor(Block& block, const op::TileView& tile, int side, const Expr& k) const;
    Expr fragment(const std::vector<Values>& factor, int firstRow, int rows, int k) const;
    int sumsOffset(int row, int column) const;

    KernelGraph& graph_;
    std::array<int, 2> block_;
    std::array<int, 2> waves_;
};

Block expandForWaves(KernelGraph& graph, const op::Dot& dot);
} // namespace tileroll
