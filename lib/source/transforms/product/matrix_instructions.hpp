// How a wave multiplies. An instruction's layout is told by splitting the lane's number into (major, minor):
//
//                        a factor's row or column    its part of the depth    the results held
//     mma 16 x 8 x n     major                       minor                    rows major and major + 8, 2 columns
//     mfma 16 x 16 x n   minor                       major                    4 rows, column minor
//     wmma 16 x 16 x 16  minor                       all, or on gfx12 major   8 rows, column minor
//     fma                 left major, right minor     all                      row major, column minor
//
// Which rows, columns and depths of a tile these stand for is free, so long as all three operands agree. Each lane is
// given neighbouring ones over its successive instructions. It then reads its factors as vectors whichever way they
// lie in memory, and ends up with a rectangle of the result.
#pragma once

#include <tileroll/unstable/expression.hpp>
#include <tileroll/unstable/machine.hpp>

#include <array>

namespace tileroll {

struct MatrixInstruction {
    enum class LanePart : std::uint8_t { Major, Minor, None };

    struct Layout {
        int minors;
        /// What picks the row of the left factor and the column of the right, and what the part of the depth.
        std::array<LanePart, 2> own;
        LanePart depthPart;
        /// The rows of the left factor that one lane supplies.
        int rowsSupplied;
        /// A lane holds the results for the rows and the columns that this many neighbouring lanes supply.
        std::array<int, 2> held;
        /// Between the parts of a tile that neighbouring lanes read, this many bytes keep them in different banks:
        /// for a factor that lies along its own axis, and along the depth.
        std::array<int, 2> padding;
        /// The rows whose results a lane holds are supplied by every other lane.
        bool alternatesRows = false;
    };

    /// The prelude's; empty for a multiply-add in each lane.
    std::string function;
    DataType factorType;
    /// How many values along the depth a lane supplies.
    int depth;
    Layout layout;

    bool isLanewise() const { return function.empty(); }
    int resultsPerLane() const { return layout.held[0] * layout.rowsSupplied * layout.held[1]; }
};

/// One whose factors hold `left` and `right` exactly.
MatrixInstruction matrixInstructionFor(const Machine& machine, DataType left, DataType right, DataType sum);
/// A multiply-add in each lane.
MatrixInstruction lanewiseInstruction(DataType sum);

} // namespace tileroll
