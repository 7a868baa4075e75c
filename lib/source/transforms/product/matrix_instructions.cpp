#include "transforms/product/matrix_instructions.hpp"

namespace tileroll {
namespace {

using enum MatrixInstruction::LanePart;
using Layout = MatrixInstruction::Layout;

constexpr Layout mma{4, {Major, Major}, Minor, 2, {1, 2}, {32, 64}};
constexpr Layout mfma{16, {Minor, Minor}, Major, 1, {4, 1}, {0, 16}};
constexpr Layout wmmaOfRdna3{16, {Minor, Minor}, None, 1, {8, 1}, {0, 16}, true};
constexpr Layout wmmaOfRdna4{16, {Minor, Minor}, Major, 1, {8, 1}, {0, 16}};
constexpr Layout lanewise{8, {Major, Minor}, None, 1, {1, 1}, {0, 16}};

std::vector<MatrixInstruction> instructionsOf(const Machine& machine) {
    using Unit = Machine::MatrixUnit;
    if (machine.matrixUnit == Unit::Mma)
        return {{"mma_16x8x16", DataType::F16, 4, mma},
                {"mma_16x8x16", DataType::BF16, 4, mma},
                {"mma_16x8x32", DataType::I8, 8, mma}};
    if (const bool isRdna3 = machine.matrixUnit == Unit::WmmaOfRdna3;
        isRdna3 || machine.matrixUnit == Unit::WmmaOfRdna4) {
        std::vector<MatrixInstruction> found;
        for (const DataType type : {DataType::F16, DataType::BF16, DataType::I8})
            found.push_back({"wmma_16x16x16", type, isRdna3 ? 16 : 8, isRdna3 ? wmmaOfRdna3 : wmmaOfRdna4});
        return found;
    }
    if (machine.matrixUnit == Unit::None)
        return {};
    return {{"mfma_16x16x16", DataType::F16, 4, mfma},
            {"mfma_16x16x16", DataType::BF16, 4, mfma},
            {"mfma_16x16x4", DataType::F32, 1, mfma},
            machine.matrixUnit == Unit::MfmaOfCdna2 ? MatrixInstruction{"mfma_16x16x16", DataType::I8, 4, mfma}
                                                    : MatrixInstruction{"mfma_16x16x32", DataType::I8, 8, mfma}};
}

/// Every 8-bit float is a normal bf16.
DataType widened(DataType type) {
    return isFloat(type) && sizeOf(type) == 1 ? DataType::BF16 : type;
}

} // namespace

MatrixInstruction matrixInstructionFor(const Machine& machine, DataType left, DataType right, DataType sum) {
    const DataType type = widened(left) == widened(right) && computeType(left) == sum ? widened(left) : sum;
    for (const MatrixInstruction& instruction : instructionsOf(machine))
        if (instruction.factorType == type)
            return instruction;
    return lanewiseInstruction(sum);
}

MatrixInstruction lanewiseInstruction(DataType sum) {
    return {"", sum, 1, lanewise};
}

} // namespace tileroll
