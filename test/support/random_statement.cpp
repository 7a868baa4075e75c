#include "support/random_statement.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tileroll::test {
namespace {

// In a pattern, $t is the target and $x, $y are tensors. $d and $e are axes of $x; $i is the indexing that skips to
// $d, and $p a permutation. $k is from 2 to 4, $n from -3 to 3, $s a slice, $T a type, $f a function, $o an operator
// and $r a reduction. Each keeps its value through the pattern.
using Patterns = std::vector<const char*>;

const Patterns arithmetic = {
    "$t = $f($x)",
    "$t = $x $o $y",
    "$t = $x $o $y",
    "$t = $y $o $f($x)",
    "$t = $x $o $k",
    "$t = $x * alpha + $n",
    "$t = $x + item_index",
    "$t = $x.to($T)",
    "$t = $x.to($T)",
    "$t = ($x * 2).to($y.dtype)",
    "$t = $x.to(bf16, rounding=\"stochastic\", seed=$k)",
    "$t = where($x > $n, $x, $y)",
    "$t = maximum($x, $y)",
    "$t = $x + 1 if flag else $x * $k",
    "$t = ($x.int() >> $k) ^ ($y.int() // $n)",
    "$t = $x $o $x.flip($d)",
    "$t = $x $o roll($x, $n, dims=$d)",
    "$t = $x.unsqueeze(-1) $o $y.flatten()[:$k]",
    "$t = $x.transpose($d, -1) $o arange($x.size($d))",
};

const Patterns views = {
    "$t = $x.permute($p)",
    "$t = $x.permute($p)",
    "$t = $x.transpose($d, $e)",
    "$t = $x.flatten()",
    "$t = $x.flatten($d, $e)",
    "$t = $x.unflatten($d, ($k, -1))",
    "$t = $x.unflatten($d, (-1, $k))",
    "$t = $x.reshape($x.size(-1), -1)",
    "$t = $x.reshape(-1, $x.size(0))",
    "$t = $x.transpose($d, $e).reshape($x.shape)",
    "$t = $x.reshape($y.shape)",
    "$t = $x[$i$s]",
    "$t = $x[$i$s]",
    "$t = $x[$i$n]",
    "$t = $x.unsqueeze($d)",
    "$t = $x.flatten()[:, None].expand(-1, $k)",
    "$t = $x.flip($d)",
    "$t = roll($x, $n, dims=$d)",
};

const Patterns pieces = {
    "$t = cat([$x, $y], dim=$d)",
    "$t = cat([$x, $f($x)], dim=$d)",
    "$t = cat([$x[$i$s], $x * 2, $x[$i:1]], dim=$d)",
    "$t = stack([$x, $y, $x + 1], dim=$d)",
    "$t = pad($x, ($k, 1), value=$n)",
    "$t = pad($x, (0, $n, $k, 0))",
    "$t, $t_ = $x.chunk(2, dim=$d)\n$t = cat([$t - $t_, $t_ * $t], dim=$d)",
    "$t_, $t = $x.chunk(2, dim=$d)",
    "$t = $x\n$t[$i$s] = $f($x[$i$s])",
    "$t = $x\n$t[$i1:] = $x[$i:-1]",
    "$t = $x[$iindex]",
    "$t = gather($x, $d, ($x * 3).long())",
    "$t = gather($x, $d, $x.argmax(dim=$d, keepdim=True))",
};

const Patterns lists = {
    "$t = cat($x, dim=$d)",
    "$t = cat($x, dim=$d)",
    "$t = cat($x.flatten())",
    "$t = stack($x, dim=$d)",
    "$t = stack($x.$r())",
    "$t = $x $o stack($x.float().sum()).$r()",
    "$t = unbind($x, $d)",
    "$t = split($x, 1, dim=$d)",
    "$t = split(cat($x, dim=$d).flip($d), $x.size($d), dim=$d)",
    "$t = cat(split($x, counts, dim=$d) + item_index, dim=$d)",
    "$t = cat(split($x, counts, dim=$d).flip($d).flatten())",
    "$t = stack(split($x, counts, dim=$d).$r(dim=$d))",
    "$t = cat(softmax(split($x.float(), counts, dim=$d), dim=$e), dim=$d)",
    "$t_ = split($x, counts, dim=0)\n$t = cat($t_ @ ($t_.mT @ $t_))",
};

const Patterns reductions = {
    "$t = $x.$r(dim=$d)",
    "$t = $x.$r(dim=$d, keepdim=True)",
    "$t = $x.$r(dim=($d, $e))",
    "$t = $x.$r()",
    "$t = $x.argmin(dim=$d)",
    "$t = $x $o $x.$r(dim=$d, keepdim=True)",
    "$t = $x $o $y.$r(dim=($d, $e), keepdim=True)",
    "$t = $x.$r(dim=$d) $o $y.sum(dim=$d)",
    "$t = stack([$x.sum(dim=$d), $x.$r(dim=$d)], dim=-1)",
    "$t = softmax($x.float(), dim=$d)",
    "$t = $x.float().var(dim=$d, correction=0)",
    "$t = logsumexp($x.float(), dim=$d)",
};

const Patterns products = {
    "$t = $x @ $y",
    "$t = $x @ $y.mT",
    "$t = $x.mT @ $y",
    "$t = $f($x @ $x.mT)",
    "$t = $x.to(bf16).mT @ $x.to(bf16)",
    "$t = ($x @ $x.mT) @ $x + $x",
    "$t = softmax($x.float() @ $x.float().mT, -1) @ $x.float()",
    "$t = scaled_dot_product_attention($x.float(), $x.float().flip(-2), $f($x.float()), is_causal=True)",
    "$t_ = $x.float() @ $x.float().mT\n$t = $t_.tril().relu() @ $x.float() + $t_.amax(-1, keepdim=True)",
};

const Patterns ordered = {
    "$t = cumsum($x, $d)",
    "$t = $x $o cumsum($y.flip($e), $d)",
    "$t = cumprod(tanh($x.float()), $d)",
    "$t = cummax($x, $d).values",
    "$t, $t_ = cummin($x, $d)\n$t = $t + $t_",
    "$t = logcumsumexp($x.float(), $d)",
    "$t = linear_scan(sigmoid($x.float()), $x.float(), $d)",
    "$t = sort($x, dim=$d).values",
    "$t = argsort($x, dim=$d, descending=True)",
    "$t = topk($x, $k, dim=$d).values $o $k",
    "$t = $x.max($d).indices",
    "$t = searchsorted(sort($x.flatten()).values, $x)",
};

const Patterns scatters = {
    "$t = scatter_add($x, $d, ($x * 3).long(), $x)",
    "$t = scatter_reduce($x, $d, ($x * 3).long(), $f($x), \"amax\", include_self=False)",
    "$t = scatter($x, $d, ($x * 3).long(), $n)",
    "$t = $x\n$t[$iindex] = $n",
    "$t = index_add($x, $d, index, $x[$iindex])",
    "$t = bincount(($x * 3).long().flatten(), minlength=$k)",
    "$t = one_hot($x.long(), $k)",
    "$t = $x\n$t[$x > $n] = $k",
};

const Patterns windows = {
    "$t = $x.unfold($d, $k, 1)",
    "$t = $x.unfold($d, $k, 2).$r(dim=-1)",
    "$t = max_pool1d($x.float().flatten()[None], $k, 2, padding=1)",
    "$t = avg_pool2d($x.float()[None], 2, 1, padding=1)",
    "$t = $x + rand_like($x.float(), seed=$k)",
    "$t = dropout($x.float(), 0.5, seed=$k)",
};

const Patterns updates = {
    "$t = $y",
    "$t = $t $o $y",
    "$t = $t $o $y",
    "$t = $f($t)",
    "$t = $y.reshape($t.shape)",
    "$t = $t + $y.$r()",
    "$t = $t.flip($d)",
    "$t = $t.transpose($d, $e)",
    "$t[$i1:] = $t[$i:-1]",
    "$t[$i$s] = $n",
    "$t = $t - $t.$r(dim=$d, keepdim=True)",
    "$t = $t - $t.flip($e).$r(dim=$d, keepdim=True)",
    "$t_, $t = $t.chunk(2, dim=$d)\n$t = cat([$t - $t_, $t_ * $t], dim=$d)",
    "$t = cat(split($t, counts, dim=$d) * 2, dim=$d)",
    "$t = $t @ ($t.mT @ $t)",
    "$t[$iindex] = $n",
    "$t = index_add($t, $d, index, $t[$iindex])",
    "$t = cumsum($t, $d)",
    "$t = sort($t, dim=$d).values",
};

std::string randomSlice(Dice& dice) {
    return dice.pick({"1:", ":-1", "::2", "1::2", "1::3", ":2", "-3:", "2:5", "::-1", "::-2", "1:-1", "4:1:-1"});
}

/// Axes before a `*S` are counted from the front, and those after it from the back.
int randomAxis(Dice& dice, const Buffer& x) {
    const int rank = static_cast<int>(x.shape.size());
    const int axis = dice.below(x.shape.size());
    for (int k = 0; k <= axis && k < rank; ++k)
        if (!x.shape[k].star.empty())
            return axis - rank;
    return axis;
}

std::string fill(Dice& dice, std::string pattern, const std::string& target, const Buffer& x, const Buffer& y) {
    const int axis = randomAxis(dice, x);
    std::string skip = axis < 0 ? "..., " : "";
    for (int k = 0; k < axis; ++k)
        skip += ":, ";
    const std::pair<const char*, std::string> values[] = {
        {"$t", target},
        {"$x", x.name},
        {"$y", y.name},
        {"$d", std::to_string(axis)},
        {"$e", std::to_string(randomAxis(dice, x))},
        {"$i", skip},
        {"$p", fmt::format("{}", fmt::join(dice.permutation(x.shape.size()), ", "))},
        {"$k", std::to_string(dice.between(2, 4))},
        {"$n", std::to_string(dice.between(-3, 3))},
        {"$s", randomSlice(dice)},
        {"$T", randomType(dice)},
        {"$f", dice.pick({"abs", "neg", "relu", "square", "sigmoid", "tanh", "floor", "sign", "sin", "gelu"})},
        {"$o", dice.pick({"+", "+", "-", "-", "*", "*", "/", "<", "%"})},
        {"$r", dice.pick({"sum", "sum", "sum", "amax", "amax", "amin", "mean", "any"})},
    };
    for (const auto& [key, value] : values)
        for (std::size_t at = 0; (at = pattern.find(key, at)) != std::string::npos;)
            pattern.replace(at, 2, value);
    return pattern;
}

/// Mostly one of the latest, so that chains grow long.
const Buffer& pickRecent(Dice& dice, const std::vector<Buffer>& known) {
    return dice.percent(55) ? known.back() : known[dice.below(known.size())];
}

/// Mostly one that fits `x` element by element.
const Buffer& pickPartner(Dice& dice, const Buffer& x, const std::vector<Buffer>& known) {
    std::vector<const Buffer*> alike;
    for (const Buffer& other : known)
        if (other.shape == x.shape && other.name != x.name)
            alike.push_back(&other);
    return !alike.empty() && dice.percent(70) ? *dice.pick(alike) : pickRecent(dice, known);
}

} // namespace

std::string randomType(Dice& dice) {
    if (dice.percent(70))
        return dice.pick({"f32", "f32", "f32", "f32", "f16", "bf16", "i32"});
    return dice.pick({"f64", "i64", "i16", "i8", "u8", "bool", "f8e4m3", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz"});
}

std::string randomStatement(Dice& dice, const std::string& target, const std::vector<Buffer>& known) {
    const Patterns& group =
        *dice.pick({&arithmetic, &arithmetic, &arithmetic, &views, &views, &views, &views, &pieces, &pieces, &lists,
                    &lists, &lists, &reductions, &reductions, &products, &ordered, &scatters, &windows});
    const Buffer& x = pickRecent(dice, known);
    const Buffer& y = pickPartner(dice, x, known);
    const char* pattern = dice.pick(group);
    return fill(dice, pattern, target, x, y);
}

std::string randomUpdate(Dice& dice, const Buffer& input, const std::vector<Buffer>& known) {
    const Buffer& y = pickPartner(dice, input, known);
    const char* pattern = dice.pick(updates);
    return fill(dice, pattern, input.name, input, y);
}

} // namespace tileroll::test
