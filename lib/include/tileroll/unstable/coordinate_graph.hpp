// Not yet stable.
//
// The coordinate graph says how indices relate. It is a hypergraph with one orientation, from the hardware and the
// loops to the addresses, and a dimension has at most one incoming edge. Cutting an axis i of M elements into tiles of
// 16, and reading x[i + 1], is
//
//     (I, di) -Flatten-> i -Affine-> . -Join-> &x
//
// Walking back from &x gives its index, 16 * I + di + 1, and its guard: 16 * I + di < M from the Flatten, and
// whatever of 0 <= i + 1 < size the Join cannot prove.
#pragma once

#include <tileroll/unstable/digraph.hpp>
#include <tileroll/unstable/expression.hpp>

#include <map>
#include <variant>

namespace tileroll {

enum class DimensionId : int {};
enum class EdgeId : int {};

struct Dimension {
    enum class Kind : std::uint8_t {
        Workgroup,
        Workitem,
        Lane,
        ForLoop,
        Linear,
        Item,
        MacroTileNumber,
        MacroTileIndex,
        Axis,
        Address,
    };

    Kind kind = Kind::Linear;
    std::string name{};
    /// Where its guard holds, the index is in 0..extent-1. No expression: any index.
    Expr extent{};
};

/// Several indices to one, row-major. It can pass the output's extent, unless the path assumes that it does not.
struct Flatten {
    bool exact = false;
};

/// One index to several: the inverse of Flatten.
struct Tile {};

struct PassThrough {};

struct Affine {
    Expr scale;
    Expr offset;
};

/// Indices to an offset in elements. Each must be below its size, where it has one.
struct Join {
    std::vector<Expr> strides;
    std::vector<Expr> sizes;
};

/// One index to (which part, index in it). A Search finds `part`, which begins at `start`.
struct Segment {
    Expr part;
    Expr start;
};

/// An index that uses a value read from a tensor, and the variables of its inputs.
struct Lookup {
    Expr index;
};

/// Any other expression of its inputs' variables.
struct Formula {
    Expr index;
};

struct Edge {
    using Mapping = std::variant<Flatten, Tile, PassThrough, Affine, Join, Segment, Lookup, Formula>;
    Mapping mapping;
    std::vector<DimensionId> inputs;
    std::vector<DimensionId> outputs;
};

class CoordinateGraph {
public:
    DimensionId add(Dimension::Kind kind, std::string name, Expr extent = {});
    /// Throws InternalError if an output already has an incoming edge.
    EdgeId connect(Edge::Mapping mapping, std::vector<DimensionId> inputs, std::vector<DimensionId> outputs);
    /// A dimension whose index is `index`, an expression of dimensions' variables, through the simplest edges.
    DimensionId derive(const Expr& index);

    const Dimension& operator[](DimensionId id) const { return std::get<Dimension>(nodes_[std::size_t(id)]); }
    const Edge& operator[](EdgeId id) const { return std::get<Edge>(nodes_[std::size_t(id)]); }
    void setKind(DimensionId id, Dimension::Kind kind) { std::get<Dimension>(nodes_[std::size_t(id)]).kind = kind; }
    /// Only while no expression uses the dimension's variable.
    void setExtent(DimensionId id, Expr extent) {
        std::get<Dimension>(nodes_[std::size_t(id)]).extent = std::move(extent);
    }

    /// Stands for the dimension's index in expressions.
    Expr variable(DimensionId id) const;
    /// The dimensions whose variables `e` uses.
    static std::vector<DimensionId> dimensionsIn(const Expr& e);

    std::optional<EdgeId> incoming(DimensionId id) const;
    std::vector<DimensionId> dimensions() const;
    std::vector<EdgeId> edges() const;
    bool hasCycle() const { return digraph_.hasCycle(); }

private:
    DimensionId deriveAnew(const Expr& index);
    DimensionId deriveBy(Edge::Mapping mapping, std::vector<DimensionId> inputs);

    Digraph digraph_;
    std::vector<std::variant<Dimension, Edge>> nodes_;
    std::unordered_map<Expr, DimensionId> derived_;
};

/// Finds indices and guards by walking edges backwards, and remembers them. The walk ends at dimensions with no
/// incoming edge and at those that `stopsAt` picks, and the results are expressions of their variables.
class IndexWalker {
public:
    using Stop = std::function<bool(DimensionId)>;
    explicit IndexWalker(const CoordinateGraph& graph, Stop stopsAt = {});

    Expr index(DimensionId id);
    /// As `index`, but goes on through `id` even where the walk would stop at it.
    Expr definition(DimensionId id);
    /// True where the index is usable: every edge on the way is within its range.
    Expr guard(DimensionId id);
    /// `e` with the variables of dimensions replaced by their indices.
    Expr resolve(const Expr& e);
    /// The conditions met so far that fail only in the last tile along some axis.
    const std::vector<Expr>& edgeGuards() const { return edgeGuards_; }

private:
    bool endsAt(DimensionId id) const;
    bool canOvershoot(DimensionId id) const;
    Expr guardUnlessOvershot(DimensionId id);
    Expr insideOf(const Join& join, const Edge& edge);

    const CoordinateGraph& graph_;
    Stop stopsAt_;
    std::map<DimensionId, Expr> indices_;
    std::map<DimensionId, Expr> guards_;
    Substitution resolved_;
    std::vector<Expr> edgeGuards_;
    std::unique_ptr<IndexWalker> toAxes_;
};

} // namespace tileroll
