// Not yet stable.
//
// The control graph says what happens in what order. Body edges nest operations, and Sequence edges order those of one
// body. An operation but a Fold or a Scan defines at most one variable, which the rest of its body can use; what must
// change lives in register storage.
#pragma once

#include <tileroll/unstable/buffer.hpp>
#include <tileroll/unstable/digraph.hpp>

#include <array>
#include <deque>
#include <variant>

namespace tileroll {

enum class OperationId : int {};
enum class StorageId : int {};

struct Storage {
    enum class Kind : std::uint8_t { Global, Shared, Register };

    Kind kind = Kind::Global;
    std::string name{};
    DataType type = DataType::F32;
    /// Global: the plan's buffer.
    int buffer = -1;
    /// Otherwise: elements.
    std::int64_t size = 1;
    /// Declared inside a vectorised loop, it still has one copy for all lanes.
    bool uniform = false;
    /// Global: the launch reads elements that it has written.
    bool isReadBack = false;
};

namespace op {

struct Kernel {};

struct ForLoop {
    enum class Kind : std::uint8_t {
        Serial,
        /// Its iterations are independent, and are yet to be spread over the work-items.
        Parallel,
        Unrolled,
        Vectorised,
    };

    std::string name;
    Kind kind = Kind::Serial;
    Expr variable{};
    Expr begin = 0;
    /// No expression: until a Leave.
    Expr end{};
    Expr step = 1;
    /// Its iterations feed the same reduction.
    bool reduces = false;
    /// That reduction is inside the terms of another, and ends with this loop.
    bool reducesApart = false;
    /// For the compiler: "unroll 4".
    std::string pragma{};
};

struct Conditional {
    Expr condition;
    bool likely = false;
};

/// Its body is compiled by itself, and called with what it uses from outside, which is no register storage. Bodies that
/// differ only in names share their code.
struct Function {
    std::string name;
};

/// Ends the innermost loop.
struct Leave {
    Expr condition;
};

/// Brings storage into scope. `base` is the address of Global storage, and on a GPU the byte offset of Shared storage.
struct Declare {
    StorageId storage;
    Expr base{};
};

/// With no value, it names the index of the dimension that it Defines.
struct Assign {
    Expr result;
    Expr value{};
};

/// Where a load or store goes. Until ResolveIndices the mapper gives its address, and `guard` is a further condition.
struct Place {
    StorageId storage;
    Expr offset{};
    Expr guard = boolean(true);
    /// Of a vector, only the lanes from `firstLane` to before `endLane`. No expressions: all.
    Expr firstLane{};
    Expr endLane{};
};

/// Gives zero where its guard fails.
struct Load {
    Expr result;
    Place place;
    /// Sees what other workgroups wrote before their Fence.
    bool coherent = false;
};

struct Store {
    Expr value;
    Place place;
    /// Where it holds, the store bypasses the cache.
    Expr streaming = boolean(false);
};

/// A store to shared storage of the widest vector, from a tensor, or of zeros where the source's guard fails. It passes
/// through no registers, and may happen at any time until this work-item's next AwaitCopies.
struct Copy {
    Place place;
    Place source;
};

struct AwaitCopies {};

struct Prefetch {
    Place place;
};

/// Adds to an element in memory, and gives what it held if there is a `result`.
struct Atomic {
    Expr result;
    Place place;
    Expr value = integer(DataType::I64, 1);
};

/// Combines `value` with the element, in the order of the loops around it.
struct Update {
    Expr value;
    Place place;
    ReduceKind kind = ReduceKind::Sum;
    /// The first of the element's indices that comes from memory, if any does.
    Expr row{};
};

struct Barrier {};

/// What this work-item wrote before it can be seen by any workgroup that sees what it does afterwards.
struct Fence {
    /// It only waits until its stores have reached the cache, for another work-item's Fence to pass them on.
    bool onlyWaits = false;
};

/// `value` in the lane of this wave whose number is this one's xor `mask`.
struct Shuffle {
    Expr result;
    Expr value;
    Expr mask;
};

/// Folds `terms` over the enclosing loops that reduce. `results` is the state, and is defined after the outermost.
struct Fold {
    FoldState results;
    ReduceKind kind = ReduceKind::Sum;
    FoldState init{};
    std::vector<Expr> terms{};
    /// The terms are a state, which another Fold has made of some of the real ones.
    bool merges = false;
    /// For a matrix product, the factors of the term in their own types.
    Expr left{};
    Expr right{};
    /// The term is a product, which is added with no rounding of its own.
    bool fusesProduct = false;
    /// It is also folded over this many work-items, whose numbers are `workitemStride` apart. Powers of two.
    Expr workitems = 1;
    Expr workitemStride = 1;
};

/// A matrix in shared storage, or the sums of a Dot. The layout is data: along each axis, runs of elements `stride`
/// apart follow each other `runStride` apart. Panels, padded lines and plain rows are all of this form.
struct TileView {
    struct Axis {
        int stride = 1;
        /// 0: one run.
        int run = 0;
        int runStride = 0;

        Expr at(const Expr& i) const {
            return run == 0 ? i * stride : mod(i, run) * stride + floorDiv(i, run) * runStride;
        }
    };

    StorageId storage{};
    /// A factor's own axis and its depth; the rows and the columns of sums.
    std::array<Axis, 2> axes{};
    Expr origin = 0;

    Expr at(const Expr& i, const Expr& j) const { return origin + axes[0].at(i) + axes[1].at(j); }
};

/// sums[i, j] += left[i, k] * right[j, k], by the whole workgroup. It may go past `rows` and `columns` to the end of a
/// block. On a GPU the sums are registers, laid out as the instruction leaves them.
struct Dot {
    TileView sums;
    TileView left;
    TileView right;
    Expr rows;
    Expr columns;
    Expr depth;
    /// The most that those three can be.
    std::array<int, 3> shape{};
    /// The rows and columns that one wave, or one thread, keeps in registers at a time.
    std::array<int, 2> block{};
    /// The prelude's; empty for a multiply-add in each lane.
    std::string instruction{};
    /// Where it fails, the sums start from zero. Sums in registers are always added to.
    Expr adds = boolean(true);
};

/// `results` is the state, from `starts` on, once the enclosing loop has merged in this iteration's `terms`.
struct Scan {
    FoldState results;
    ReduceKind kind = ReduceKind::Sum;
    FoldState starts{};
    FoldState terms{};
};

/// The I32 or I64 by which the iterations of the enclosing loop are sorted.
struct SortKey {
    Expr key;
};

/// In the loop after a SortKey's: the iteration of that one whose key is next, and of equals the earliest.
struct SortedPlace {
    Expr result;
};

/// The last item, from `hint` on, whose `starts` is at most `position`.
struct Search {
    Expr result;
    Expr starts;
    Expr count;
    Expr position;
    Expr hint;
};

} // namespace op

using Operation =
    std::variant<op::Kernel, op::ForLoop, op::Conditional, op::Leave, op::Declare, op::Assign, op::Load, op::Store,
                 op::Prefetch, op::Atomic, op::Barrier, op::Fence, op::Shuffle, op::Fold, op::Search, op::Function,
                 op::Update, op::Scan, op::SortKey, op::SortedPlace, op::Dot, op::Copy, op::AwaitCopies>;

/// Every expression that the operation uses.
void forEachExpr(Operation& operation, const std::function<void(Expr&)>& visit);
std::vector<Expr> expressionsOf(const Operation& operation);
/// The variable that it defines, or no expression. A loop's is for its body.
Expr resultOf(const Operation& operation);
/// That variable, or those of a Fold or a Scan.
std::vector<Expr> resultsOf(const Operation& operation);
/// The state after one more iteration.
FoldState advance(const op::Fold& fold, const FoldState& state);
/// Null unless it touches memory.
op::Place* placeOf(Operation& operation);
const op::Place* placeOf(const Operation& operation);

class ControlGraph {
public:
    ControlGraph();

    static OperationId root() { return OperationId{0}; }
    /// The new operation is in no body yet. References to operations stay valid.
    OperationId add(Operation operation, const std::vector<OperationId>& body = {});

    Operation& operator[](OperationId id) { return operations_[std::size_t(id)]; }
    const Operation& operator[](OperationId id) const { return operations_[std::size_t(id)]; }
    template <class T>
    T& get(OperationId id) {
        return std::get<T>((*this)[id]);
    }
    template <class T>
    const T& get(OperationId id) const {
        return std::get<T>((*this)[id]);
    }
    /// Null if it is another kind of operation.
    template <class T>
    const T* find(OperationId id) const {
        return std::get_if<T>(&(*this)[id]);
    }

    std::vector<OperationId> body(OperationId id) const;
    std::optional<OperationId> parent(OperationId id) const;
    /// Nearest first.
    std::vector<OperationId> ancestors(OperationId id) const;
    /// Everything nested in it, in program order.
    std::vector<OperationId> descendants(OperationId id = root()) const;
    template <class T>
    std::vector<OperationId> all(OperationId within = root()) const {
        std::vector<OperationId> found = descendants(within);
        std::erase_if(found, [&](OperationId id) { return !find<T>(id); });
        return found;
    }

    /// These take operations from wherever they were. Replacements may include what they replace.
    void setBody(OperationId id, const std::vector<OperationId>& body);
    void replace(OperationId id, const std::vector<OperationId>& replacements);
    void insertBefore(OperationId id, std::vector<OperationId> others);
    void insertAfter(OperationId id, std::vector<OperationId> others);
    void prepend(OperationId id, std::vector<OperationId> others);
    /// Puts `outer` where `id` is, with `id` as its body.
    OperationId wrap(OperationId id, Operation outer);

    /// Rewrites every expression in `id` and what it contains.
    void rewrite(OperationId id, Rewriter& rewriter);

private:
    void detach(OperationId id);

    Digraph digraph_;
    std::deque<Operation> operations_;
};

} // namespace tileroll
