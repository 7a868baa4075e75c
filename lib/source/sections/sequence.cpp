#include "sections/sequence.hpp"

#include "sections/hazards.hpp"
#include "sections/merge.hpp"
#include "sections/views.hpp"
#include "support/check.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

class Sequencer {
public:
    Sequencer(const ir::Program& program, Temporaries& temporaries, Fuser& fuser)
        : program_(program), temporaries_(temporaries), fuser_(fuser) {}

    void add(const ir::Output& output) {
        if (is<ir::Scatter>(program_[output.value]) && temporaries_.planOf(output.value).buffer == output.buffer)
            return addScattered(output.value);

        for (Draft& draft : fuser_.draftOutput(output)) {
            std::vector<Draft>& launch = launchAt(earliestLaunch(draft));
            (temporaries_[output.buffer].role == Buffer::Role::InPlace ? inPlace_ : launch).push_back(std::move(draft));
        }
    }

    Sequence finish() {
        if (!inPlace_.empty())
            placeInPlaceOutputs();
        launches_.push_back(std::move(lastScatters_));
        std::erase_if(launches_, [](const std::vector<Draft>& launch) { return launch.empty(); });
        for (std::vector<Draft>& launch : launches_)
            launch = mergeDrafts(std::move(launch));
        return std::move(launches_);
    }

private:
    void addScattered(ir::ValueId scatter) {
        const int version = temporaries_.scattered(scatter);
        if (!temporaries_.planOf(scatter).isLast) {
            firstLaunchToRead(version);
            return;
        }
        for (Draft& draft : fuser_.draftTemporary(version)) {
            earliestLaunch(draft);
            lastScatters_.push_back(std::move(draft));
        }
    }

    std::vector<Draft>& launchAt(std::size_t position) {
        launches_.resize(std::max(launches_.size(), position + 1));
        return launches_[position];
    }

    std::size_t earliestLaunch(const Draft& draft) {
        std::size_t earliest = 0;
        for (const Expr& load : termsIn(rootsOf(draft.assignments), Term::Load))
            earliest = std::max(earliest, firstLaunchToRead(sourceOf(load)));
        for (const Expr& size : deviceSizesOf(draft))
            earliest = std::max(earliest, firstLaunchToRead(temporaries_.homeOf(size).buffer));
        return earliest;
    }

    /// A temporary is drafted when it is first read.
    std::size_t firstLaunchToRead(int buffer) {
        if (stackIsLow())
            return onNewStack([&] { return firstLaunchToRead(buffer); });
        if (!temporaries_.hasContents(buffer))
            return 0;
        if (const auto [entry, isNew] = ready_.try_emplace(buffer); !isNew) {
            check(entry->second.has_value(), "no temporary is filled from itself");
            return *entry->second;
        }
        const Temporaries::Contents contents = temporaries_.contentsOf(buffer);
        const auto* version = std::get_if<Temporaries::Scattered>(&contents);
        const std::size_t first = version != nullptr ? firstLaunchToRead(version->before) : 0;
        std::size_t ready = first;
        for (Draft& draft : fuser_.draftTemporary(buffer)) {
            const std::size_t position = std::max(first, earliestLaunch(draft));
            launchAt(position).push_back(std::move(draft));
            ready = std::max(ready, position + 1);
        }
        ready_[buffer] = ready;
        return ready;
    }

    void placeInPlaceOutputs() {
        std::vector<Draft> together = launches_.back();
        together.insert(together.end(), inPlace_.begin(), inPlace_.end());
        if (racingBuffers(mergeDrafts(together)).empty()) {
            launches_.back() = std::move(together);
            return;
        }
        // Reading a copy changes which drafts merge, and with that which other buffers race.
        for (std::set<int> racing; !(racing = racingBuffers(mergeDrafts(inPlace_))).empty();)
            readCopiesOf(racing);
        const bool hasOwnLaunch = launches_.back().empty();
        launchAt(launches_.size() - (hasOwnLaunch ? 1 : 0)) = std::move(inPlace_);
    }

    void readCopiesOf(const std::set<int>& buffers) {
        Rewriter redirect([&](const Expr& e, Rewriter& rewrite) -> Expr {
            if (termOf(e) != Term::Load || !buffers.contains(sourceOf(e)))
                return {};
            return load(temporaries_.copyOf(sourceOf(e)), e.type().element, indexOf(rewrite.rebuild(e)));
        });
        for (Draft& draft : inPlace_) {
            rewriteAll(draft.assignments, redirect);
            earliestLaunch(draft);
        }
    }

    const ir::Program& program_;
    Temporaries& temporaries_;
    Fuser& fuser_;
    Sequence launches_;
    std::vector<Draft> inPlace_;
    std::vector<Draft> lastScatters_;
    /// By temporary; empty while it is being drafted.
    std::map<int, std::optional<std::size_t>> ready_;
};

} // namespace

Sequence sequenceDrafts(const ir::Program& program, Temporaries& temporaries, Fuser& fuser) {
    Sequencer sequencer(program, temporaries, fuser);
    for (const ir::Output& output : program.outputs)
        sequencer.add(output);
    return sequencer.finish();
}

} // namespace tileroll::sections
