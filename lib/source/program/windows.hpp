// Convolutions and pooling. Their windows are views, so the input is never copied out.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

/// How a window moves along one axis.
struct Window {
    Expr size;
    Expr stride = 1;
    Expr padding = 0;
    Expr dilation = 1;
    /// More padding at the end.
    Expr extraPadding = 0;
    /// A last window that starts inside counts, though it runs past the padding.
    bool roundsUp = false;
};

/// One for each of the last axes.
using Windows = std::vector<Window>;

/// The axis counts the windows, and a new last one runs through each.
Tensor unfold(Builder& builder, const Tensor& x, int axis, const Expr& size, const Expr& step);
Tensor maxPool(Builder& builder, const Tensor& x, const Windows& windows);
Tensor averagePool(Builder& builder, const Tensor& x, const Windows& windows, bool countsPadding);
/// The windows' sizes are the last axes of `weight`.
Tensor convolve(Builder& builder, const Tensor& x, const Tensor& weight, const Windows& windows, const Expr& groups);

} // namespace tileroll::ir
