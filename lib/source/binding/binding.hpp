// Arguments, checked against a program: the value of every symbol, and the geometry of every tensor.
//
//     const Signature signature(program.ir());                       // once
//     Binding binding(signature, arguments, Binding::Inputs);        // throws Error
//     auto outputs = binding.outputs();
//     std::int64_t rows = binding.evaluate(value.shape[0])[item].integer();
#pragma once

#include "binding/portable/overlap.hpp"
#include "binding/portable/strides.hpp"
#include "binding/signature.hpp"

namespace tileroll {

class Binding {
public:
    enum Scope : std::uint8_t {
        /// Only types and shapes matter, and outputs that are not in place are ignored.
        Inputs,
        /// Also the outputs, and that nothing written overlaps anything.
        Everything,
    };

    /// The signature and the arguments must outlive it. Tensors must be on `device`.
    Binding(const Signature& signature, const Arguments& arguments, Scope scope, Device device = {});

    Device device() const { return device_; }

    const Signature& signature() const { return signature_; }
    /// The length of the lists; 1 where there are none.
    std::size_t items() const { return items_; }
    /// For a plan-time or launch-time variable that the arguments decide. It lasts as long as the binding.
    Column column(const Variable& variable);
    /// A value for each item if `e` can differ by item, and otherwise one.
    std::vector<Number> evaluate(const Expr& e);
    /// The axes that a `*S` stands for, in their logical order.
    std::span<const std::int64_t> starShape(std::string_view name, std::size_t item) const;
    /// The outputs that are not in place, without their data. A `*S` keeps the order in memory that its inputs have.
    std::map<std::string, std::vector<TensorView>> outputs();

    /// Whether every tensor is Dense and of its buffer's first type.
    bool isPlain() const { return plain_; }
    /// With `Everything`: the bytes of each tensor that is not empty.
    const std::vector<portable::Span>& spans() const { return spans_; }

private:
    /// A value per item, or one for all.
    using Values = std::vector<Number>;
    using Place = Signature::Place;

    struct Tensors {
        const std::vector<TensorView>* views = nullptr;
        Values addresses{};
        /// By declared axis, but for the stars.
        std::vector<Values> sizes{};
        Values types{};
        Values dense{};
        std::vector<Values> strides{};
    };

    struct StarAxes {
        std::vector<portable::StarLayout> layouts{};
        std::vector<Values> sizes{};
    };

    // Names, scalars and sizes.
    void checkNames() const;
    void countItems();
    void readScalars();
    void solveSizes();
    void solve(const Signature::Equation& equation, Values& values);
    void checkShapes(const Signature::Shapes& shapes);
    void checkRequirements();
    void setItems(std::int64_t count);
    Evaluator::Source source();

    // Tensors.
    void readTensors(std::size_t buffer);
    void checkKind(std::size_t buffer, std::size_t item);
    void readShape(std::size_t buffer, std::size_t item);
    void readMemory(std::size_t buffer, std::size_t item);
    void checkOverlap();
    portable::Footprint footprintOf(std::size_t buffer, std::size_t item) const;
    const TensorView& view(std::size_t buffer, std::size_t item) const;
    std::string label(std::size_t buffer, std::size_t item) const;
    [[noreturn]] void refuseShape(std::size_t buffer, std::size_t item, const std::string& reason) const;

    // Strides.
    std::span<const std::int64_t> starShape(const Signature::Star& star, std::size_t item) const;
    std::size_t physicalAxis(Place place, std::size_t item) const;
    const portable::StarLayout& layoutOf(std::size_t star, std::size_t item);
    void arrangeStar(std::size_t star);
    void arrangeStrides(std::size_t buffer, bool keep);

    const Signature& signature_;
    const Arguments& arguments_;
    Scope scope_;
    Device device_;
    std::size_t items_ = 1;
    bool itemsGiven_ = false;
    /// The count, then each item's index once that is asked for.
    Values itemCount_{{1}};
    Values itemIndices_;
    /// By symbol: its values once they are known, and the tensor that gave them.
    std::vector<std::optional<Values>> symbols_;
    std::vector<std::optional<std::size_t>> origins_;
    std::vector<Tensors> tensors_;
    std::vector<StarAxes> stars_;
    std::vector<portable::Span> spans_;
    bool rowMajor_ = true;
    bool plain_ = true;
};

} // namespace tileroll
