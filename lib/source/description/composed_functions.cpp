// Functions that are written in the language itself. To add one, add a definition.
#include "description/call.hpp"

#include "description/evaluator.hpp"
#include "program/scalar.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::language {
namespace {

constexpr std::string_view definitions = R"(
def linear(input, weight, bias=None):
    return input @ weight.t() if bias is None else input @ weight.t() + bias

def mm(input, mat2):
    return input @ mat2

def bmm(input, mat2):
    return input @ mat2

def dot(input, tensor):
    return input @ tensor

def addmm(input, mat1, mat2, beta=1, alpha=1):
    return beta * input + alpha * (mat1 @ mat2)

def outer(input, vec2):
    return input[:, None] * vec2

def addcmul(input, tensor1, tensor2, value=1):
    return input + value * tensor1 * tensor2

def addcdiv(input, tensor1, tensor2, value=1):
    return input + value * tensor1 / tensor2

def hardtanh(input, min_val=-1.0, max_val=1.0):
    # Unlike that of clamp, the gradient at the bounds is 0.
    return where((input <= min_val) | (input >= max_val), clamp(input.detach(), min_val, max_val), input)

def relu6(input):
    return hardtanh(input, 0, 6)

def nan_to_num(input, nan=None, posinf=None, neginf=None):
    posinf = finfo(input.dtype).max if posinf is None else posinf
    neginf = finfo(input.dtype).min if neginf is None else neginf
    finite = input.masked_fill(input == inf, posinf).masked_fill(input == -inf, neginf)
    return finite.masked_fill(isnan(input), 0 if nan is None else nan)

def tril(input, diagonal=0):
    input = input.clone()
    input[..., arange(input.size(-1)) > arange(input.size(-2))[:, None] + diagonal] = 0
    return input

def triu(input, diagonal=0):
    input = input.clone()
    input[..., arange(input.size(-1)) < arange(input.size(-2))[:, None] + diagonal] = 0
    return input

def normalize(input, p=2.0, dim=1, eps=1e-12):
    return input / input.norm(p, dim, keepdim=True).clamp_min(eps)

def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    dims = _last_dims(input, normalized_shape)
    y = (input - input.mean(dims, True)) * rsqrt(input.var(dims, False, True) + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias

def rms_norm(input, normalized_shape, weight=None, eps=None):
    eps = _epsilon_of(input) if eps is None else eps
    y = input * rsqrt(mean(input * input, _last_dims(input, normalized_shape), True) + eps)
    return y if weight is None else y * weight

def embedding(input, weight, padding_idx=None):
    rows = weight[input]
    if padding_idx is None:
        return rows
    return where((input == padding_idx % weight.size(0))[..., None], rows.detach(), rows)

def one_hot(input, num_classes):
    # By way of a gather, so that a wrong class counts as an index out of range.
    codes = arange(num_classes) + 1
    return (codes[input][..., None] == codes).long()

def scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None,
                                 enable_gqa=False, seed=0):
    if enable_gqa:
        groups = (key.size(-3), query.size(-3) // key.size(-3))
        scores = (query.unflatten(-3, groups) @ key.unsqueeze(-3).mT).flatten(-4, -3)
    else:
        scores = query @ key.mT
    scores = scores * (1 / sqrt(max(query.size(-1), 1)) if scale is None else scale)
    if is_causal:
        scores = where(arange(key.size(-2)) <= arange(query.size(-2))[:, None], scores, -inf)
    if attn_mask is not None:
        if _is_mask(attn_mask):
            scores = where(attn_mask, scores, -inf)
        else:
            scores = scores + attn_mask
    top = scores.amax(-1, True).detach()
    weights = exp(scores - top.masked_fill(top == -inf, 0))
    total = weights.sum(-1, True)
    weights = weights / total.masked_fill(total == 0, 1)
    if _may_be_nonzero(dropout_p):
        weights = dropout(weights, dropout_p, seed=seed)
    if _is_wider(weights, value):
        weights = weights.to(value.dtype)
    if enable_gqa:
        return (weights.unflatten(-3, groups) @ value.unsqueeze(-3)).flatten(-4, -3)
    return weights @ value

def cross_entropy(input, target, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0):
    dim = 0 if input.ndim == 1 else 1
    total = logsumexp(input, dim, True)
    losses = total - input
    if weight is not None:
        losses = (losses.transpose(dim, -1) * weight).transpose(dim, -1)
    if target.ndim == input.ndim:
        loss = (losses * target).sum(dim)
        counts = ones_like(loss)
        ignored = zeros_like(loss, dtype=bool)
    else:
        ignored = target == ignore_index
        classes = target.masked_fill(ignored, 0)
        # Gathered from `losses`, its gradient would take one more pass over each row.
        loss = (total - gather(input, dim, classes.unsqueeze(dim))).squeeze(dim)
        counts = ones_like(loss) if weight is None else weight[classes]
        loss = (loss * counts).masked_fill((classes < 0) | (classes >= input.size(dim)), 0)
    smoothed = (1 - label_smoothing) * loss + label_smoothing * losses.mean(dim) if label_smoothing != 0 else loss
    loss = smoothed.masked_fill(ignored, 0)
    if reduction == "none":
        return loss
    if reduction == "sum":
        return loss.sum()
    return loss.sum() / counts.masked_fill(ignored, 0).sum()
)";

struct Library {
    Source source{{}, definitions};
    std::vector<Syntax> functions = parseStatements(source, {source, 0, source.text()});
};

const Library& library() {
    static const Library parsed;
    return parsed;
}

/// An error inside belongs to the user's call.
Object callComposed(const Syntax& definition, const Call& call) {
    Written written;
    for (const Syntax& parameter : definition.children)
        if (parameter.kind != Syntax::Kind::Block && call.has(parameter.text))
            written.keywords.emplace_back(parameter.text, call[parameter.text]);
    call.choice("reduction", {"mean", "sum", "none"});
    Names none;
    Evaluator evaluator(call.builder, none, library().source);
    try {
        evaluator.run(definition);
        return evaluator.callDefined(definition.text, written);
    } catch (const PlacedError& error) {
        throw Error(fmt::format("in {}: {}", definition.text, error.what()));
    }
}

/// The dims, counted from the end, of a norm's `shape`.
Object lastDims(const Call& call) {
    const ir::Tensor x = call.input();
    const ir::Shape shape = call.shape("shape");
    Objects dims;
    for (const Axis& axis : shape) {
        const std::int64_t dim = std::ssize(dims) - std::ssize(shape);
        call.builder.requireEqual(x.shape[ir::axisAt(x.shape, dim)], axis, [&] {
            return fmt::format("{} does not end in {}", describe(x), ir::describe(shape));
        });
        dims.push_back(objectOf(Expr(dim)));
    }
    return objectOf(std::move(dims));
}

} // namespace

Functions composedFunctions() {
    // These serve only the definitions.
    Functions functions{
        {"_last_dims", "input, shape", lastDims, true},
        {"_is_mask", "input", [](const Call& c) { return objectOf(boolean(c.input().type == DataType::Bool)); }, true},
        {"_is_wider", "input, other",
         [](const Call& c) {
             return objectOf(boolean(sizeOf(c.input().type) > std::max(sizeOf(c.tensor("other").type), 2)));
         },
         true},
        {"_may_be_nonzero", "p",
         [](const Call& c) {
             const Expr* p = c["p"].as<Expr>();
             return objectOf(boolean(!p || ir::constantValue(*p) != 0.0));
         },
         true},
        {"_epsilon_of", "input",
         [](const Call& c) { return objectOf(real(DataType::F64, ir::limitsOf(computeType(c.input().type)).eps)); },
         true},
    };
    for (const Syntax& definition : library().functions) {
        std::string parameters;
        for (const Syntax& parameter : definition.children)
            if (parameter.kind != Syntax::Kind::Block)
                parameters += parameter.text + (parameter.kind == Syntax::Kind::Keyword ? "?, " : ", ");
        functions.push_back(
            {definition.text, parameters, [&definition](const Call& call) { return callComposed(definition, call); }});
    }
    return functions;
}

} // namespace tileroll::language
