// Not yet stable.
//
// Expressions are immutable and interned, so equal structure means equal handles, and are simplified as they are built.
//
// Sizes and indices have the type `Index`: mathematical integers, kept as polynomials. A sum is one `Add` of
// distinct terms, a term is one `Mul` of atoms with its constant first, and an atom is any other node:
//
//     (4 * i + lane) * N   is   Add(Mul(4, N, i), Mul(N, lane))
//
// Variables carry their bounds, so with lane in 0..3, (4 * i + lane) // 8 is built as i // 2. Comparisons of indices
// have two forms only, Less(p, 0) and Equal(p, 0), so that equal conditions are equal handles.
//
// Every other type is a machine value, with which only rewrites that keep every bit are made. Arithmetic exists for
// Bool, I32, I64, F32 and F64; narrower types are only cast, selected and moved.
#pragma once

#include <tileroll/data_type.hpp>

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace tileroll {

struct Type {
    DataType element = DataType::I64;
    int lanes = 1;
    bool isIndex = false;

    constexpr Type(DataType elementType, int laneCount = 1) : element(elementType), lanes(laneCount) {}
    static constexpr Type index() {
        Type type(DataType::I64);
        type.isIndex = true;
        return type;
    }
    bool operator==(const Type&) const = default;
};

/// The type in which values of `type` are computed: F32 for narrower floats, I32 for narrower integers.
DataType computeType(DataType type);

// clang-format off
enum class Op : std::uint8_t {
    Constant, Variable,
    // Integers wrap. FloorDiv and Mod are Python's, for floats too; an integer divisor of 0 gives 0.
    // An Index divisor is never negative. NaN passes through Min and Max.
    Add, Sub, Mul, Div, Neg, Fma, FloorDiv, Mod, Min, Max, Abs, Pow,
    Less, LessEqual, Equal, NotEqual,
    // Logical on Bool, where And and Or take any number of operands; bitwise on integers.
    And, Or, Xor, Not,
    // A count outside 0..width-1 shifts every bit out. ShiftRight keeps the sign.
    ShiftLeft, ShiftRight,
    Select, Cast, Bitcast,
    // (F32 value, I32 random bits) -> a narrower float. Of the two neighbours it picks the one further from zero
    // when (bits as unsigned) >> 8 < floor(2^24 * the value's distance from the nearer-to-zero one / their gap).
    // Beyond the largest finite value, and for NaN, it is Cast.
    RoundStochastic,
    Floor, Ceil, Round, Trunc, Sqrt, Exp, Exp2, Expm1, Log, Log2, Log1p, Sin, Cos, Tanh,
    Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Log10, Erfc, Erf, Atan2, CopySign,
    // Over the items, when planning: the sum, the largest (at least 0), and the sum of those before this one.
    ItemSum, ItemMax, ItemOffset,
    // When planning, with d = max(operand, 1) and s = ceil(log2(d)): s and 2^s as Index; the bits of
    // ceil(2^(31+s) / d) as I32; those of ceil(2^(63+s) / d) as I64.
    Log2Ceil, PowerOfTwoCeil, Reciprocal32, Reciprocal64,
    // Vectors: a scalar in every lane; a scalar per lane; (vector, constant lane); (a, b, constant lanes of a then b).
    Broadcast, Pack, Extract, Permute,
    // A pure function of the prelude, by name.
    Call,
};
// clang-format on

/// "floor_div", "log1p": in messages, and the prelude's name for it.
std::string_view nameOf(Op op);

/// When a value becomes known.
enum class Time : std::uint8_t { Generation, Plan, Launch, Kernel };

/// Where a variable's value comes from.
enum class Origin : std::uint8_t {
    // Plan time.
    Size,       ///< the symbol or `int` input `name`; for `*S`, the product of its axes
    StarSize,   ///< axis `axis` of the eight of `*name`, after sorting and merging, with 1s in front
    ItemScalar, ///< the list of scalars `name`
    ItemIndex,
    ItemCount,
    Address,    ///< of buffer `id`, in bytes
    Stride,     ///< of buffer `id` along `axis`, in elements; a `*S` counts as eight axes
    Dense,      ///< Bool: buffer `id` is row-major, once `*S` is sorted
    TypeOf,     ///< the DataType of buffer `id`, as an Index
    Workgroups, ///< how many a persistent launch may use on this device, at least 1
    // Launch time.
    Scalar,    ///< the scalar input `name`: Bool, Index or F64
    FirstTile, ///< where one workgroup per tile needs several grids, the tiles of the earlier ones
    // Kernel time.
    DeviceSize, ///< a size or offset of a `split` by sizes in device memory
    Operand,    ///< in a Program's node: the element of operand `id`
    Position,   ///< in a Program's node: the index along axis `id` of its result
    Dimension,  ///< the index along dimension `id` of a section or a coordinate graph
    Local,      ///< the result `id` of an operation
};

struct Node;
struct Variable;

class Expr {
public:
    /// No expression.
    Expr() = default;
    /// An Index constant.
    Expr(std::int64_t value);
    Expr(int value) : Expr(std::int64_t{value}) {}
    Expr(bool) = delete;
    Expr(double) = delete;
    explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

    explicit operator bool() const { return node_ != nullptr; }
    /// Identity. The comparison that a kernel makes is `equal`.
    bool operator==(const Expr& other) const { return node_ == other.node_; }
    /// By structure, never by address: the same in every process.
    std::strong_ordering operator<=>(const Expr& other) const;
    std::size_t hash() const;

    Op op() const;
    Type type() const;
    std::span<const Expr> operands() const;
    const Expr& operand(std::size_t position) const { return operands()[position]; }
    /// The latest of its variables'.
    Time time() const;
    /// Whether it can differ from item to item.
    bool perItem() const;

    /// The value of a constant of type Index, Bool or an integer.
    std::optional<std::int64_t> asInteger() const;
    std::optional<double> asFloat() const;
    bool isTrue() const;
    bool isFalse() const;
    /// Null unless this is a variable.
    const Variable* asVariable() const;
    /// The function of a Call.
    const std::string& callee() const;

    // Internal.
    const Node& node() const;

private:
    std::shared_ptr<const Node> node_;
};

/// Variables are equal when all their fields are.
struct Variable {
    Origin origin = Origin::Local;
    std::string name{};
    Type type = Type::index();
    int id = 0;
    int axis = 0;
    bool perItem = false;
    /// Inclusive bounds of an Index, where known. They may name other variables.
    Expr lowest{};
    Expr highest{};
    bool operator==(const Variable&) const = default;
};

} // namespace tileroll

template <>
struct std::hash<tileroll::Expr> {
    std::size_t operator()(const tileroll::Expr& e) const { return e.hash(); }
};

namespace tileroll {

Expr variable(Variable description);
Expr integer(Type type, std::int64_t value);
Expr real(DataType type, double value);
Expr boolean(bool value);
/// All bits zero, for any type and number of lanes.
Expr zero(Type type);

/// Any operation whose type follows from its operands, which must agree in type and lanes. A Select may have a scalar
/// condition over vectors, and Add, Mul, And and Or any number of operands.
Expr apply(Op op, std::vector<Expr> operands);
/// By the language's rules. Index converts as I64 does, and has no vectors.
Expr cast(Type type, const Expr& value);
Expr bitcast(DataType type, const Expr& value);
Expr roundStochastic(DataType type, const Expr& value, const Expr& bits);
Expr broadcast(const Expr& scalar, int lanes);
Expr call(Type type, std::string function, std::vector<Expr> operands);
/// The same operation on other operands. A Cast, Bitcast, RoundStochastic or Call keeps its element type and takes
/// the operands' lanes.
Expr withOperands(const Expr& e, std::vector<Expr> operands);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr logicalNot(const Expr& a);
Expr floorDiv(const Expr& a, const Expr& b);
Expr ceilDiv(const Expr& a, const Expr& b);
Expr mod(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr less(const Expr& a, const Expr& b);
Expr lessEqual(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& ifTrue, const Expr& ifFalse);
Expr product(std::span<const Expr> factors);

// Walks. Each visits a shared node once.

using Substitution = std::unordered_map<Expr, Expr>;
/// Replaces nodes, not only variables, and simplifies what is above them. Bounds of variables are left alone.
Expr substitute(const Expr& e, const Substitution& replacements);
/// Calls `visit` on a node before its operands, and skips those if it returns false.
void walk(const Expr& e, const std::function<bool(const Expr&)>& visit);
/// In order of first appearance.
std::vector<Expr> variablesOf(const Expr& e);
bool dependsOn(const Expr& e, const Expr& variable);
/// As Python would write it, cut short if very long.
std::string toString(const Expr& e);

/// Rebuilds expressions from the top down, remembering every node. The rule returns a node's replacement, or no
/// expression to have it rebuilt from its rewritten operands.
class Rewriter {
public:
    using Rule = std::function<Expr(const Expr&, Rewriter&)>;
    explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}
    explicit Rewriter(Substitution replacements) : done_(std::move(replacements)) {}
    /// No expression gives no expression.
    Expr operator()(const Expr& e);
    Expr rebuild(const Expr& e);

private:
    Rule rule_;
    Substitution done_;
};

// Index algebra.

/// The operands of a sum, a product or a conjunction; otherwise the expression alone. 0, 1 and true have none.
std::vector<Expr> termsOf(const Expr& e);
std::vector<Expr> factorsOf(const Expr& e);
std::vector<Expr> conjunctsOf(const Expr& e);
/// `c` such that e = c * variable + rest, with the variable in neither; no expression if there is none.
Expr coefficientOf(const Expr& e, const Expr& variable);
/// `q` such that a = q * b as polynomials; no expression if there is none.
Expr exactQuotient(const Expr& a, const Expr& b);
/// Bounds on `e` free of the variables that `eliminate` picks; no expression if there is none.
Expr lowerBound(const Expr& e, const std::function<bool(const Variable&)>& eliminate);
Expr upperBound(const Expr& e, const std::function<bool(const Variable&)>& eliminate);

struct Interval {
    std::optional<std::int64_t> lowest;
    std::optional<std::int64_t> highest;
};
Interval rangeOf(const Expr& index);
/// Whether the bounds of its variables prove it. False may only mean that a short search found no proof.
bool isNonNegative(const Expr& index);

} // namespace tileroll
