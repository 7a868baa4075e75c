#define CATCH_CONFIG_RUNNER
#include "support/partial.hpp"

#include <catch2/catch.hpp>

namespace tileroll::test {
namespace {

/// CTest's SKIP_RETURN_CODE, in skippable.cmake.
constexpr int skippedStatus = 77;

bool caseMaySkip = false;
bool caseSkipped = false;
int casesSkipped = 0;
int casesInFull = 0;

struct SkipCounter : Catch::TestEventListenerBase {
    using TestEventListenerBase::TestEventListenerBase;

    void testCaseStarting(const Catch::TestCaseInfo& info) override {
        caseMaySkip = std::ranges::count(info.tags, "skippable") > 0;
        caseSkipped = false;
    }
    void testCaseEnded(const Catch::TestCaseStats&) override { ++(caseSkipped ? casesSkipped : casesInFull); }
};
CATCH_REGISTER_LISTENER(SkipCounter)

} // namespace

void skip(const std::string& reason) {
    caseSkipped = true;
    if (caseMaySkip)
        WARN("skipped: " << reason);
    else
        FAIL_CHECK("skipped, without the tag [skippable]: " << reason);
}

bool isInSlice(std::size_t position) {
    const char* const text = std::getenv("TILEROLL_SLICE");
    if (text == nullptr)
        return true;
    std::size_t first = 0, step = 0;
    char slash = 0;
    if (!(std::istringstream(text) >> first >> slash >> step) || slash != '/' || step == 0)
        throw std::invalid_argument("TILEROLL_SLICE is written K/N");
    return position % step == first % step;
}

} // namespace tileroll::test

int main(int argc, char** argv) {
    using namespace tileroll::test;
    // Listing tests gives their count, which is no failure here.
    Catch::Session session;
    if (session.run(argc, argv) != 0 && !session.configData().listTestNamesOnly)
        return 1;
    if (casesSkipped > 0)
        std::cout << "Skipped, in whole or in part: " << casesSkipped << " of those test cases\n";
    return casesSkipped > 0 && casesInFull == 0 ? skippedStatus : 0;
}
