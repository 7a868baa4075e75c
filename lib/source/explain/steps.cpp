#include "explain/steps.hpp"

#include "io/file.hpp"
#include "lowering/migration.hpp"
#include "support/nearest_name.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>

namespace tileroll {
namespace {

std::string lettersOf(const std::string& name) {
    std::string letters;
    for (const unsigned char c : name)
        if (c != '_' && c != '-')
            letters += static_cast<char>(std::tolower(c));
    return letters;
}

} // namespace

const Step& stepAfter(const std::vector<Step>& steps, const std::string& transform) {
    if (transform.empty())
        return steps.back();
    for (const auto& [former, heir] : heirs())
        if (lettersOf(former) == lettersOf(transform))
            return stepAfter(steps, heir);
    std::vector<std::string> known;
    for (const Step& step : steps) {
        if (lettersOf(step.transform) == lettersOf(transform))
            return step;
        known.push_back(step.transform);
    }
    const std::string nearest = nearestName(transform, known);
    throw Error(fmt::format("unknown transform {}{}\nThis target's are: {}", excerpt(transform),
                            nearest.empty() ? "" : "; did you mean '" + nearest + "'?", fmt::join(known, ", ")));
}

} // namespace tileroll
