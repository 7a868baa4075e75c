// A section of rows needs them short, which only the plan can tell. So a program that has one is cut twice: once
// trusting that they are, and once with every reduction of unknown length in a section of its own.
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
    std::vector<std::vector<Section>> launches{};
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

/// Rows that will not be fused are each read once.
ir::Program withLongRowsInOnePass(const ir::Program& program, Rows rows) {
    return ir::withOnePassFolds(program, [&](const Expr& terms) {
        const Expr fits = lessEqual(plannedBound(terms), std::max(rows.longest, mostUnrolledTerms));
        return rows.mustBeProved ? !fits.isTrue() : fits.isFalse();
    });
}

Variant cutWith(Rows rows, const ir::Program& program, Temporaries& temporaries) {
    Inliner inliner(program, temporaries);
    Variant variant;
    for (const std::vector<Draft>& drafts : withEachSumOnce(rows, program, temporaries, inliner)) {
        std::vector<Section>& sections = variant.launches.emplace_back();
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

/// The launches with which both variants start or end appear once.
std::vector<Launch> either(const Variant& fused, const Variant& general) {
    check(general.condition.isTrue(), "the general launches need no condition");
    const auto& a = fused.launches;
    const auto& b = general.launches;
    const auto [aFirst, bFirst] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
    const auto [aLast, bLast] =
        std::mismatch(a.rbegin(), std::reverse_iterator(aFirst), b.rbegin(), std::reverse_iterator(bFirst));
    std::vector<Launch> launches;
    const auto append = [&](auto first, auto last, const Expr& condition) {
        for (; first != last && !condition.isFalse(); ++first)
            launches.push_back({*first, condition});
    };
    append(a.begin(), aFirst, boolean(true));
    append(aFirst, aLast.base(), fused.condition);
    append(bFirst, bLast.base(), logicalNot(fused.condition));
    append(aLast.base(), a.end(), boolean(true));
    return launches;
}

void forEachAccess(Launch& launch, const std::function<void(Access&)>& visit) {
    for (Section& section : launch.sections) {
        for (Read& size : section.sizes)
            visit(size.access);
        for (Pass& pass : section.passes) {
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
            condition = !condition || condition == launch.condition ? launch.condition : boolean(true);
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

Launches cut(const ir::Program& program, std::int64_t longestRow) {
    const Rows trusted{longestRow, false};
    const Rows proved{longestRow, true};
    const ir::Program ifShort = withLongRowsInOnePass(program, trusted);
    Temporaries temporaries(ifShort);
    const Variant fused = cutWith(trusted, ifShort, temporaries);
    const Variant general =
        fused.condition.isTrue() ? fused : cutWith(proved, withLongRowsInOnePass(program, proved), temporaries);
    Launches result{temporaries.buffers(), either(fused, general)};
    emptyUnusedTemporaries(result);
    return result;
}

} // namespace
} // namespace tileroll::sections

namespace tileroll {

Launches cutIntoLaunches(const ir::Program& program, std::int64_t longestRow, std::int64_t rowsToFill) {
    Launches launches;
    withStackRoom([&] {
        launches =
            sections::cut(ir::withLongRowsInChunks(sections::withEqualSizesUnified(program), rowsToFill), longestRow);
    });
    return launches;
}

} // namespace tileroll
