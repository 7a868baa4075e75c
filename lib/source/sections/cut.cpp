// A section of rows needs them short, which only the plan can tell. So a program that has one is cut twice: once
// trusting that they are, and once with every reduction of unknown length in a section of its own. So is one with
// attention that has no softmax: with its scores in memory, and without.
#include "program/chunks.hpp"
#include "program/one_pass.hpp"
#include "sections/emit.hpp"
#include "sections/equal_sizes.hpp"
#include "sections/sequence.hpp"
#include "sections/views.hpp"
#include "support/check.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

/// A way to run the program, and when it is valid.
struct Variant {
    std::vector<Launch> launches{};
    Expr condition = boolean(true);
};

/// Two sections would add a float sum's terms in different orders, and so disagree about its bits. So if several have
/// fused one, it stays only in the section that fills its temporary, and the program is drafted again.
Sequence withEachSumOnce(Rows rows, const ir::Program& program, Temporaries& temporaries, Inliner& inliner) {
    for (Fuser::Unfused unfused;;) {
        Fuser fuser(program, temporaries, inliner, rows, unfused);
        Sequence sequence = sequenceDrafts(program, temporaries, fuser);
        std::map<ir::ValueId, std::vector<const Draft*>> users;
        for (const std::vector<Draft>& drafts : sequence)
            for (const Draft& draft : drafts)
                for (const ir::ValueId sum : draft.computedOnce)
                    users[sum].push_back(&draft);
        const std::size_t known = unfused.size();
        for (const auto& [sum, drafts] : users) {
            const auto isHome = std::bind_front(&Fuser::isHomeOf, &fuser, sum);
            for (const Draft* draft : drafts)
                if (drafts.size() > 1 && std::ranges::none_of(draft->assignments, isHome, &Assignment::buffer))
                    for (const Assignment& assignment : draft->assignments)
                        unfused.emplace(sum, assignment.buffer);
        }
        if (unfused.size() == known)
            return sequence;
    }
}

/// Rows that will not be fused are each read once. Attention has a rule of its own for that.
ir::Program withLongRowsInOnePass(const ir::Program& program, Rows rows, const Attention& attention) {
    return ir::withOnePassFolds(program, [&](ir::ValueId reduction, const Expr& terms) {
        const Expr fits = lessEqual(plannedBound(terms), std::max(rows.longest, mostUnrolledTerms));
        return attention[reduction] == AttentionRole::None && (rows.mustBeProved ? !fits.isTrue() : fits.isFalse());
    });
}

Variant cutWith(Rows rows, Attention::Forms forms, const ir::Program& program, Temporaries& temporaries) {
    Inliner inliner(program, temporaries, findAttention(program, forms));
    Variant variant;
    for (const std::vector<Draft>& drafts : withEachSumOnce(rows, program, temporaries, inliner)) {
        std::vector<Section>& sections = variant.launches.emplace_back(Launch{{}, boolean(true)}).sections;
        std::map<std::string, int> namesakes;
        for (const Draft& draft : drafts) {
            Section& section = sections.emplace_back(emitSection(draft, temporaries));
            if (const int count = ++namesakes[section.name]; count > 1)
                section.name += "_" + std::to_string(count);
            if (section.kind == Section::Kind::Rows)
                variant.condition = variant.condition & areShort(passesOf(draft), rows.longest);
        }
    }
    return variant;
}

/// `a` where the condition holds, and otherwise `b`. The launches with which both start or end appear once.
std::vector<Launch> either(const Expr& condition, const std::vector<Launch>& a, const std::vector<Launch>& b) {
    const auto [aFirst, bFirst] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
    const auto [aLast, bLast] =
        std::mismatch(a.rbegin(), std::reverse_iterator(aFirst), b.rbegin(), std::reverse_iterator(bFirst));
    std::vector<Launch> launches;
    const auto append = [&](auto first, auto last, const Expr& when) {
        for (; first != last; ++first)
            if (const Expr runs = when & first->condition; !runs.isFalse())
                launches.push_back({first->sections, runs});
    };
    append(a.begin(), aFirst, boolean(true));
    append(aFirst, aLast.base(), condition);
    append(bFirst, bLast.base(), logicalNot(condition));
    append(aLast.base(), a.end(), boolean(true));
    return launches;
}

void forEachAccess(Launch& launch, const std::function<void(Access&)>& visit) {
    for (Section& section : launch.sections) {
        for (Read& size : section.sizes)
            visit(size.access);
        for (Pass& pass : section.passes) {
            for (Pass& scores : pass.scores)
                for (Read& read : scores.reads)
                    visit(read.access);
            for (Read& read : pass.reads)
                visit(read.access);
            for (Write& write : pass.writes)
                visit(write.access);
        }
    }
}

/// A temporary that only skipped launches use takes no memory: it gets a first axis of 1 or 0.
void emptyUnusedTemporaries(Launches& result) {
    std::vector<Expr> isUsed(result.buffers.size());
    for (Launch& launch : result.launches)
        forEachAccess(launch, [&](const Access& access) {
            Expr& condition = isUsed[static_cast<std::size_t>(access.buffer)];
            condition = !condition                                  ? launch.condition
                        : condition == logicalNot(launch.condition) ? boolean(true)
                                                                    : condition | launch.condition;
        });
    for (std::size_t id = 0; id < isUsed.size(); ++id) {
        Buffer& buffer = result.buffers[id];
        if (buffer.isTemporary() && !isUsed[id])
            buffer.shape = {{0}};
        else if (buffer.isTemporary() && !isUsed[id].isTrue() && !product(sizesOf(buffer)).asInteger())
            buffer.shape.insert(buffer.shape.begin(), {select(isUsed[id], 1, 0)});
    }
    for (Launch& launch : result.launches)
        forEachAccess(launch, [&](Access& access) {
            if (access.index.size() < result.buffers[static_cast<std::size_t>(access.buffer)].shape.size())
                access.index.insert(access.index.begin(), 0);
        });
}

Launches cut(const ir::Program& program, std::int64_t longestRow, Attention::Forms allowed) {
    const Rows trusted{longestRow, false};
    const Rows proved{longestRow, true};
    const Attention attention = findAttention(program, allowed);
    const ir::Program ifShort = withLongRowsInOnePass(program, trusted, attention);
    Temporaries temporaries(ifShort);
    const auto launchesFor = [&](Attention::Forms forms) {
        const Variant fused = cutWith(trusted, forms, ifShort, temporaries);
        if (fused.condition.isTrue())
            return fused.launches;
        const Variant general = cutWith(proved, forms, withLongRowsInOnePass(program, proved, attention), temporaries);
        check(general.condition.isTrue(), "the general launches need no condition");
        return either(fused.condition, fused.launches, general.launches);
    };
    std::vector<Launch> launches = launchesFor(allowed);
    if (!attention.pays.isTrue())
        launches = either(attention.pays, launches, launchesFor(Attention::Forms::Softmax));
    Launches result{temporaries.buffers(), launches};
    emptyUnusedTemporaries(result);
    return result;
}

} // namespace
} // namespace tileroll::sections

namespace tileroll {

Launches cutIntoLaunches(const ir::Program& program, std::int64_t longestRow, std::int64_t rowsToFill,
                         bool fusesAttention) {
    using Forms = sections::Attention::Forms;
    Launches launches;
    withStackRoom([&] {
        launches = sections::cut(ir::withLongRowsInChunks(sections::withEqualSizesUnified(program), rowsToFill),
                                 longestRow, fusesAttention ? Forms::Any : Forms::None);
    });
    return launches;
}

} // namespace tileroll
