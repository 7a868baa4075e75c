// The whole list of transforms, on the examples. By default each test takes a seeded sample; TILEROLL_ALL_SCHEDULES=N
// makes them take every example, with every transform dropped and N random schedules, and TILEROLL_SLICE
// then keeps some of the examples.
#include "graph/verify.hpp"
#include "lowering/fit.hpp"
#include "support/dice.hpp"
#include "support/partial.hpp"
#include "support/stages.hpp"

#include <tileroll/unstable/directives.hpp>

#include <catch2/catch.hpp>

#include <cstdlib>
#include <set>

using namespace tileroll;
using namespace tileroll::test;

namespace {

int thoroughness() {
    const char* const text = std::getenv("TILEROLL_ALL_SCHEDULES");
    return text ? std::atoi(text) : 0;
}

std::vector<std::string> chosenExamples() {
    return thoroughness() ? sliceOf(examples()) : examples();
}

/// Small enough for the interpreter, and between them they need every transform but those of products.
const std::vector<Sketch> sketches{
    {"x: list f32[n]; a: float", "y = a * x + 1", "n: [300, 0, 5], a: 0.5"},
    {"x: list f32[M, N]", "y = x.T", "M: [20, 9, 2], N: [12, 19, 3]"},
    {"x: f32[M, N]; b: f32[N]; s: f32[M]", "y = pad(x * s[:, None] + b, (1, 2))", "M: 7, N: 13"},
    {"x: i32[A, B, C]", "y = x.permute(1, 0, 2)", "A: 3, B: 5, C: 8"},
    {"x: i32[M, N]", "y = x.sum(1)", "M: 3, N: 150"},
    {"x: i32[M, N]", "y = x.amax(0)", "M: 21, N: 12"},
    {"x: f32[M, N]", "y = x - x.amax(1, keepdim=True)", "M: 5, N: 44"},
};

/// Lowers, with the verifier after each transform. Gives the graphs as one more directive would find them.
std::vector<KernelGraph> lowerVerified(Case c, const Target& target, Coverage coverage = Coverage::Dense) {
    c.options.target = target;
    std::vector<KernelGraph> directed;
    const auto observe = [&](const std::string& name, const std::vector<KernelGraph>& graphs, const auto& outcomes) {
        for (std::size_t i = 0; i < graphs.size(); ++i) {
            if (outcomes.empty() || outcomes[i].applies) {
                INFO(c.program().name() << " on '" << target.architecture << "' after " << name);
                REQUIRE(verify(graphs[i]) == std::vector<std::string>());
            }
        }
        if (name == directivesFollow || name.starts_with("directive_"))
            directed = graphs;
    };
    lowerToFit(c.program().ir(), c.options, coverage, 0, observe);
    return directed;
}

std::vector<std::string> optimisingTransforms() {
    std::vector<std::string> names;
    for (const auto& transform : standardTransforms())
        if (transform->isOptimising())
            names.push_back(transform->name());
    return names;
}

/// Those that change this case's kernel.
std::vector<std::string> optimisingTransformsOf(Case c, const Target& target) {
    c.options.target = target;
    std::set<std::string> applied;
    lowerToFit(c.program().ir(), c.options, Coverage::Complete, 0,
               [&](const auto& name, const auto&, const auto& outcomes) {
                   if (std::ranges::any_of(outcomes, &tileroll::Outcome::applies))
                       applied.insert(name);
               });
    std::vector<std::string> names = optimisingTransforms();
    std::erase_if(names, [&](const std::string& name) { return !applied.contains(name); });
    return names;
}

std::string randomDirective(Dice& dice, const KernelGraph& graph) {
    const std::vector<OperationId> loops = graph.control.all<op::ForLoop>();
    const auto at = std::size_t(dice.between(0, int(loops.size()) - 1));
    const std::string loop = graph.control.get<op::ForLoop>(loops[at]).name;
    const std::string next = graph.control.get<op::ForLoop>(loops[(at + 1) % loops.size()]).name;
    const std::string number = dice.pick<std::string>({"1", "2", "3", "4", "8", "20"});
    return dice.pick<std::string>({"split " + loop + " " + number, "split " + loop + " 4", "fuse " + loop + " " + next,
                                   "reorder " + next + " " + loop, "unroll " + loop, "vectorise " + loop,
                                   "parallel " + loop, "bind " + loop + " workgroups", "bind " + loop + " workitems",
                                   "bind " + loop + " virtual", "pipeline " + loop, "pragma " + loop + " unroll 2",
                                   "prefetch " + graph.buffers.front().name + " " + loop + " " + number,
                                   "start " + loop + " " + number});
}

/// Adds random directives that are not refused.
void addDirectives(Dice& dice, Case& c, const Target& target) {
    std::vector<KernelGraph> graphs = lowerVerified(c, target);
    std::vector<std::string>& loops = c.options.schedule->loops;
    const auto wanted = std::size_t(dice.between(1, 5));
    for (int attempt = 0; attempt < 30 && loops.size() < wanted; ++attempt) {
        const std::string text = randomDirective(dice, dice.pick(graphs));
        // A section with directives is not skewed.
        if (text.find("_head") != std::string::npos)
            continue;
        try {
            std::vector<KernelGraph> changed = graphs;
            for (KernelGraph& graph : changed)
                applyTransform(*directive::parse(text), graph);
            graphs = std::move(changed);
            loops.push_back(text);
        } catch (const Error&) {
            continue;
        }
    }
}

/// No value if it is over the budget.
std::optional<Case> withRandomSchedule(Case c, const Target& target, std::uint64_t seed, bool smallTiles) {
    Dice dice(seed);
    const auto choose = [&](const char* key, const std::vector<std::string>& values) {
        if (const std::string value = dice.pick(values); !value.empty())
            c.schedule(key, value);
    };
    choose("workgroups", {"1", "2", "3", "7"});
    choose("workgroup_size", {"32", "64", "128"});
    choose("tile_order", {"", "strided", "blocked", "dynamic"});
    choose("persistent", {"", "", "", "false"});
    choose("vector", {"", "", "1", "2", "4"});
    choose("tile", {"64", "256", "[8, 16]", "[16, 16]", smallTiles ? "100" : "", smallTiles ? "[5, 7]" : ""});
    choose("keep_trivial_loops", {"", "", "true"});
    try {
        addDirectives(dice, c, target);
        INFO(toYaml(*c.options.schedule));
        lowerVerified(c, target);
    } catch (const Error& error) {
        REQUIRE_THAT(error.what(), Catch::Contains("does not fit") || Catch::Contains("`tile`"));
        return std::nullopt;
    }
    return c;
}

} // namespace

TEST_CASE("the verifier passes every example after every transform") {
    Dice dice(1);
    for (const std::string& path : chosenExamples())
        for (const Target& target : thoroughness() ? hostTargets() : std::vector{dice.pick(hostTargets())})
            lowerVerified(Case::example(path), target, thoroughness() ? Coverage::Complete : Coverage::Dense);
}

TEST_CASE("without any one optimising transform the graphs give right results", "[schedules]") {
    const std::size_t which = GENERATE(range<std::size_t>(0, sketches.size()));
    for (const Target& target : {cpu(), gpu()}) {
        const Stages plain(sketches[which], target, {{"tile", "[16, 16]"}});
        for (const std::string& name : optimisingTransforms()) {
            CAPTURE(which, name, target.architecture);
            if (plain.outcome(name).applies)
                Stages(sketches[which], target, {{"tile", "[16, 16]"}, {"skip", name}}).finished();
        }
    }
}

TEST_CASE("without any one optimising transform the examples give right results", "[schedules]") {
    Dice dice(1);
    const std::string path =
        GENERATE(from_range(thoroughness() ? chosenExamples() : std::vector<std::string>{"transpose_list.yaml"}));
    for (const Target& target : hostTargets()) {
        const std::vector<std::string> names = optimisingTransformsOf(Case::example(path), target);
        for (const std::string& name : thoroughness() ? names : std::vector{dice.pick(names), dice.pick(names)}) {
            CAPTURE(path, name, target.architecture);
            Case::example(path).schedule("skip", name).check(target);
        }
    }
}

TEST_CASE("under random schedules and directives the graphs give right results") {
    const int seed = GENERATE(range(0, 28 + 14 * thoroughness()));
    const Target target = seed % 2 == 0 ? cpu() : gpu();
    CAPTURE(seed, target.architecture);
    if (const auto c = withRandomSchedule(sketches[seed % sketches.size()].toCase(), target, seed, true)) {
        INFO(toYaml(*c->options.schedule));
        Stages(*c, target).finished();
    }
}

TEST_CASE("under random schedules and directives the examples give right results", "[schedules]") {
    const std::vector<std::string> paths = chosenExamples();
    const int seed = GENERATE(range(0, thoroughness() ? 2 * thoroughness() * int(chosenExamples().size()) : 4));
    const Target target = seed % 2 == 0 ? cpu() : emulate(seed % 4 == 1 ? "gfx90a" : "sm_90");
    const std::string path = thoroughness() ? paths[seed / 2 % paths.size()] : Dice(seed).pick(paths);
    CAPTURE(seed, path);
    if (const auto c = withRandomSchedule(Case::example(path), target, seed, false))
        c->check(target);
}
