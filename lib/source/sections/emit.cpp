#include "sections/emit.hpp"

#include "expression/numbers.hpp"
#include "sections/moves.hpp"

#include <algorithm>
#include <cctype>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace tileroll::sections {
namespace {

/// A read keeps the innermost of the conditions above it. With fewer it fetches more, and is still right.
constexpr std::size_t mostConditions = 6;
constexpr std::size_t mostNamedBuffers = 3;

using Conditions = std::unordered_map<Expr, std::vector<Expr>>;

/// Whether it compares indices that were made tensors. That picks no range of lanes, so it cannot guard a vector.
bool comparesValues(const Expr& e) {
    return e.op() >= Op::Less && e.op() <= Op::NotEqual && e.time() == Time::Kernel && !e.operand(0).type().isIndex;
}

/// For each node, the conditions on indices and scalars that hold wherever its value is used.
Conditions conditionsOfUse(std::span<const Expr> roots) {
    const std::vector<Expr> nodes = nodesOf(roots, Folds::Skip);
    std::unordered_map<Expr, bool> usesData;
    for (const Expr& node : nodes)
        usesData[node] = termOf(node) != Term::None || comparesValues(node) ||
                         std::ranges::any_of(node.operands(), [&](const Expr& operand) { return usesData[operand]; });

    Conditions conditions;
    const auto use = [&](const Expr& e, const std::vector<Expr>& where) {
        std::vector<Expr>& known = conditions.try_emplace(e, where).first->second;
        std::erase_if(known, [&](const Expr& condition) { return !contains(where, condition); });
    };
    for (const Expr& root : roots)
        use(root, {});
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
        for (std::size_t k = 0; termOf(*node) != Term::Fold && k < node->operands().size(); ++k) {
            // A scan needs its terms also where its own result is not used.
            std::vector<Expr> where = termOf(*node) == Term::Scan ? std::vector<Expr>() : conditions.at(*node);
            if (node->op() == Op::Select && k > 0)
                for (const Expr& holds : conjunctsOf(k == 1 ? node->operand(0) : logicalNot(node->operand(0))))
                    if (!usesData[node->operand(0)] || (k == 1 && !usesData[holds]))
                        where.push_back(holds);
            if (where.size() > mostConditions)
                where.erase(where.begin(), where.end() - mostConditions);
            use(node->operand(k), where);
        }
    }
    return conditions;
}

/// Leaves out what the buffer's own bounds already say, and what would tie a broadcast read to further axes.
Expr conditionOf(std::vector<Expr> conditions, const Index& index, const Buffer& buffer) {
    std::erase_if(conditions, [axes = axesIn(index)](const Expr& condition) {
        return !std::ranges::all_of(axesIn({&condition, 1}), [&](const Expr& axis) { return contains(axes, axis); });
    });
    for (std::size_t axis = 0; axis < index.size() && !conditions.empty(); ++axis) {
        std::erase(conditions, lessEqual(0, index[axis]));
        std::erase(conditions, less(index[axis], buffer.shape[axis].size));
    }
    Expr all = boolean(true);
    for (const Expr& condition : conditions)
        all = all & condition;
    return all;
}

DataType storedType(DataType type) {
    return type == DataType::Bool ? DataType::U8 : type;
}

Expr hasType(const Buffer& buffer, int id, DataType type) {
    return buffer.types.size() == 1 ? boolean(true) : equal(typeOf(buffer, id), static_cast<int>(type));
}

Expr convert(DataType type, const Expr& value) {
    return value.type() == Type(type) ? value : cast(type, cast(computeType(value.type().element), value));
}

class Emitter {
public:
    Emitter(const Temporaries& buffers, const Draft& draft) : buffers_(buffers) {
        for (const Expr& axis : axesIn(rootsOf(draft.assignments)))
            for (const Expr& size : variablesOf(extentOf(axis)))
                takenNames_.insert(size.asVariable()->name);
    }

    std::vector<Expr> nameAxes(const std::vector<Expr>& axes) {
        std::vector<Expr> named;
        for (const Expr& axis : axes) {
            named.push_back(axisOver(extentOf(axis), nextId_++, nameFor(extentOf(axis))));
            known_[axis] = named.back();
        }
        return named;
    }

    Pass emit(const DraftPass& draft) {
        Pass pass{.axes = nameAxes(draft.axes), .sortedPlace = std::exchange(sortedPlace_, {})};
        const Conditions conditions = conditionsOfUse(draft.roots());
        Rewriter rewrite = rewriterFor(pass, conditions);
        for (const Expr& fold : draft.folds) {
            const Fold parts = partsOf(fold);
            if (parts.role == Fold::Role::Sort) {
                pass.key = rewrite(parts.second);
                known_[fold] = sortedPlace_ = newLocal(parts.name.empty() ? "place" : parts.name, DataType::I64);
            } else {
                pass.reductions.push_back(reduce(fold, rewrite));
                known_[fold] = pass.reductions.back().result;
            }
        }
        for (const Assignment& assignment : draft.assignments)
            write(assignment, rewrite, pass);
        return pass;
    }

    /// The reads that the scans of the next pass start from.
    Pass emitStarts(const DraftPass& draft) {
        std::vector<Expr> starts;
        for (const Expr& term : termsIn(draft.roots(), Term::Scan))
            std::ranges::copy(scanPartOf(term).starts, std::back_inserter(starts));
        Pass pass;
        const Conditions conditions = conditionsOfUse(starts);
        Rewriter rewrite = rewriterFor(pass, conditions);
        for (const Expr& start : starts)
            known_.emplace(start, rewrite(start));
        return pass;
    }

private:
    Rewriter rewriterFor(Pass& pass, const Conditions& conditions) {
        return Rewriter([&](const Expr& e, Rewriter& inner) -> Expr {
            if (const auto found = known_.find(e); found != known_.end())
                return found->second;
            if (e.op() == Op::Cast && isNarrowFloat(e.type().element) && e.operand(0).op() == Op::Select)
                return narrowed(e.type().element, inner(e.operand(0)));
            if (termOf(e) == Term::Fold)
                return pass.scores.emplace_back(emit({.axes = partsOf(e).axes, .folds = {e}}))
                    .reductions.front()
                    .result;
            if (termOf(e) == Term::Scan)
                return running(scanPartOf(inner.rebuild(e)), pass);
            return termOf(e) == Term::Load ? read(e, conditions.at(e), inner, pass) : Expr();
        });
    }

    Expr running(const ScanPart& parts, Pass& pass) {
        for (const RunningFold& other : pass.scans)
            if (other.kind == parts.kind && other.terms == parts.terms && other.starts == parts.starts)
                return other.results[parts.part];
        const FoldRule& rule = ruleOf(parts.kind);
        FoldState results;
        for (const std::string_view part : rule.parts)
            results.push_back(newLocal(fmt::format("running_{}", part.empty() ? rule.name : part),
                                       parts.terms[results.size()].type().element));
        pass.scans.push_back({results, parts.kind, parts.starts, parts.terms});
        return results[parts.part];
    }

    /// The size's symbol in lower case if that differs from it, or else i, j, k and so on.
    std::string nameFor(const Expr& extent) {
        const Variable* size = (extent.op() == Op::ItemMax ? extent.operand(0) : extent).asVariable();
        std::string stem = size != nullptr && size->origin == Origin::Size ? size->name : "";
        std::erase(stem, '*');
        for (char& letter : stem)
            letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
        if (size != nullptr && stem == size->name)
            stem.clear();
        for (int attempt = 0;; ++attempt) {
            std::string name = stem.empty() ? std::string(1, "ijklpq"[attempt % 6]) : stem;
            if (const int round = stem.empty() ? attempt / 6 : attempt; round > 0)
                name += std::to_string(round + 1);
            if (takenNames_.insert(name).second)
                return name;
        }
    }

    Expr newLocal(const std::string& name, DataType type) {
        return variable({.origin = Origin::Local, .name = name, .type = type, .id = nextId_++});
    }

    Expr read(const Expr& load, std::vector<Expr> conditions, Rewriter& rewrite, Pass& pass) {
        const int id = buffers_.storageOf(sourceOf(load));
        const Buffer& buffer = buffers_[id];
        const Index index = indexOf(rewrite.rebuild(load));
        for (Expr& condition : conditions)
            condition = rewrite(condition);
        const Expr isUsed = conditionOf(std::move(conditions), index, buffer);
        Expr result;
        for (const DataType type : buffer.types) {
            const Expr stored = newLocal(buffer.name, storedType(type));
            pass.reads.push_back({stored, {id, storedType(type), index, isUsed & hasType(buffer, id, type)}});
            const Expr value = convert(buffer.types[0], convert(type, stored));
            result = result ? select(hasType(buffer, id, type), value, result) : value;
        }
        return result;
    }

    Reduction reduce(const Expr& fold, Rewriter& rewrite) {
        const Fold parts = partsOf(fold);
        const DataType type = fold.type().element;
        if (parts.role == Fold::Role::Search)
            known_[parts.first] = newLocal(parts.first.asVariable()->name, type);
        const Expr first = rewrite(parts.first);
        const Expr second = rewrite(parts.second);
        const FoldRule& rule = ruleOf(parts.kind);
        const Expr result = newLocal(parts.name.empty() ? std::string(rule.name) : parts.name, type);
        if (parts.role == Fold::Role::Search)
            return {result, parts.kind, {zero(type)}, {second}, {}, {}, first};
        if (parts.isProduct() || parts.exponent) {
            Reduction sum{result, parts.kind, rule.init(type), {second}};
            if (parts.isProduct())
                sum = {result, parts.kind, sum.init, {cast(type, first) * cast(type, second)}, first, second};
            if (parts.exponent)
                sum.terms.insert(sum.terms.begin(), rewrite(parts.exponent));
            return sum;
        }
        if (rule.parts.size() == 1)
            return {result, parts.kind, {first}, {second}};
        return {result, parts.kind, rule.init(second.type().element),
                findsPlace(parts.kind) ? std::vector{second, first} : std::vector{second}};
    }

    void write(const Assignment& assignment, Rewriter& rewrite, Pass& pass) {
        const int id = buffers_.storageOf(assignment.buffer);
        const Buffer& buffer = buffers_[id];
        const Expr value = rewrite(assignment.value);
        Index index;
        for (const Expr& position : assignment.index)
            index.push_back(rewrite(position));
        for (const DataType type : buffer.types) {
            pass.writes.push_back(
                {{id, storedType(type), index, rewrite(assignment.condition) & hasType(buffer, id, type)},
                 isNarrowFloat(type) ? narrowed(type, value, assignment.keepsInfinity)
                                     : convert(storedType(type), convert(type, value)),
                 assignment.combine});
        }
    }

    const Temporaries& buffers_;
    /// The final names of axes, and of the results of folds.
    Substitution known_;
    /// From the pass with a sort's keys, for the next.
    Expr sortedPlace_;
    std::set<std::string> takenNames_;
    int nextId_ = 0;
};

std::string sectionName(const Draft& draft, const Temporaries& buffers) {
    std::set<int> named;
    std::string name;
    for (const Assignment& assignment : draft.assignments)
        if (named.size() < mostNamedBuffers && named.insert(assignment.buffer).second)
            name += (name.empty() ? "" : "_") + buffers[assignment.buffer].name;
    return name;
}

} // namespace

Section emitSection(const Draft& draft, Temporaries& temporaries) {
    const std::vector<DraftPass> passes = passesOf(draft);
    Emitter emitter(temporaries, draft);
    Section section{sectionName(draft, temporaries), kindOf(passes), draft.perItem, emitter.nameAxes(draft.axes)};
    if (Pass starts = section.kind == Section::Kind::Scan ? emitter.emitStarts(passes[0]) : Pass();
        !starts.reads.empty())
        section.passes.push_back(std::move(starts));
    for (const DraftPass& pass : passes)
        section.passes.push_back(emitter.emit(pass));
    for (const Expr& size : deviceSizesOf(draft))
        section.sizes.push_back({size, temporaries.homeOf(size)});
    return section;
}

} // namespace tileroll::sections
