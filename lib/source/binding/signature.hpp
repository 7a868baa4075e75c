// What a program asks of its arguments, worked out once so that each call only follows it.
#pragma once

#include "binding/evaluator.hpp"
#include "program/program.hpp"

#include <tileroll/arguments.hpp>

namespace tileroll {

constexpr std::size_t maxItems = std::size_t{1} << 22;

struct Signature {
    /// `source` must outlive it.
    explicit Signature(const ir::Program& source);

    /// A size symbol or a scalar input.
    struct Symbol {
        Expr variable;
        Expr defaultValue{};
        /// Declared among the inputs, so that no shape stands in for it.
        bool isInput = false;
        /// As ir::ScalarInput's.
        bool isSeed = false;

        const std::string& name() const { return variable.asVariable()->name; }
    };

    struct Place {
        std::size_t buffer = 0;
        /// In the buffer's declared shape.
        std::size_t axis = 0;
    };

    struct Star {
        std::string name;
        /// Its product.
        std::size_t symbol = 0;
        bool perItem = false;
        bool ordered = false;
        /// Where an input gives its axes.
        Place source{};
        std::vector<Place> places{};
    };

    /// The size at `place` is coefficient * symbol + rest.
    struct Equation {
        std::size_t symbol = 0;
        Place place{};
        Expr coefficient{};
        Expr rest{};
        /// The symbols of those two, and their evaluator.
        std::vector<std::size_t> needs{};
        Evaluator parts{};
    };

    /// The declared sizes of the inputs or of the outputs, but for the stars.
    struct Shapes {
        std::vector<Place> places{};
        Evaluator sizes{};
    };

    const ir::Program& program;
    std::vector<Symbol> symbols{};
    std::vector<Star> stars{};
    /// By buffer and axis: the star there, or -1.
    std::vector<std::vector<int>> starAt{};
    /// The input buffers, with those that give a star's axes before those that repeat them.
    std::vector<std::size_t> inputs{};
    std::vector<std::size_t> outputs{};
    /// The most direct first.
    std::vector<Equation> equations{};
    Shapes inputShapes{};
    Shapes outputShapes{};
    Evaluator requirements{};
    /// Of Program::items, if there is one.
    Evaluator items{};

    std::optional<std::size_t> findSymbol(std::string_view name) const;
    /// How many axes a tensor for this buffer may have. Only a layout's blocks allow more than `maxAxes`.
    std::size_t mostAxes(std::size_t buffer) const;
    /// "f32|bf16[*B, 3 * D]"
    std::string declaration(std::size_t buffer) const;

private:
    void collectSymbols();
    void collectStars();
    void collectEquations();
    Shapes shapesOf(const std::vector<std::size_t>& buffers) const;
};

/// `value` as the type of `symbol`. Throws Error if that would change it, or if it is outside the symbol's bounds.
Number toNumber(const Signature::Symbol& symbol, const Scalar& value);

} // namespace tileroll
