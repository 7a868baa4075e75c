// Attention, in its general form, is a product whose result only ever goes into reductions and further products, by way
// of views and elementwise work. Such scores need no memory: each fold along them can compute them as it goes.
//
// A multilayer perceptron has that form too, but with a deep first product and a wide second one, for which the scores
// would be computed many times over. Only the sizes tell the two apart, unless there is a softmax between the products.
#pragma once

#include "program/program.hpp"

#include <vector>

namespace tileroll::sections {
enum class AttentionRole : std::uint8_t {
    None,
    /// The first product.
    Scores,
    /// A view of scores, or elementwise work on them.
    Weights,
    /// A reduction or a product of those.
    Fold,
};

struct Attention {
    /// Which products to fuse with the next. Each takes in the one before.
    enum class Forms : std::uint8_t { None, Softmax, Any };

    /// By value.
    std::vector<AttentionRole> roles;
    /// Plan time: whether fusing the forms that have no softmax is faster than storing their scores.
    Expr pays = boolean(true);

    AttentionRole operator[](ir::ValueId id) const { return roles[static_cast<std::size_t>(id)]; }
};

Attention findAttention(const ir::Program& program, Attention::Forms forms);
} // namespace tileroll::sections
