#include "runtime/cache.hpp"
#include "support/partial.hpp"

#include "backends/sandbox.hpp"
#include "runtime/sha256.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <csignal>
#include <fstream>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace tileroll;
namespace fs = std::filesystem;

namespace {

constexpr uid_t nobody = 65534;

std::string binaryFor(const std::string& key) {
    return std::string(1000, '\0') + key;
}

/// Whether `key` was there. It is afterwards, if the cache can keep it.
bool hits(const Cache& cache, const std::string& key) {
    const Compilation result = cache.obtain({key}, [&] { return Compilation{binaryFor(key), "log of " + key}; });
    if (result.bytes != binaryFor(key) || result.log != "log of " + key)
        throw std::logic_error("the cache returned something else");
    return result.cached;
}

std::vector<fs::path> filesIn(const fs::path& folder) {
    return {fs::directory_iterator(folder), fs::directory_iterator()};
}

pid_t inChild(const std::function<bool()>& work) {
    const pid_t child = fork();
    if (child != 0)
        return child;
    try {
        _exit(work() ? 0 : 1);
    } catch (...) {
        _exit(2);
    }
}

int statusOf(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

void age(const fs::path& folder) {
    for (const fs::path& file : filesIn(folder))
        fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(1));
}

} // namespace

TEST_CASE("sha256 gives the standard's digests") {
    CHECK(sha256("") == "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    CHECK(sha256("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    CHECK(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq") ==
          "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    CHECK(sha256(std::string(1000000, 'a')) == "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST_CASE_METHOD(Sandbox, "the cache keeps an entry per key, privately") {
    const Cache kernels = Cache::ofUser();
    CHECK(!hits(kernels, "ab"));
    CHECK(hits(kernels, "ab"));
    CHECK(!kernels.obtain({"a", "b"}, [] { return Compilation{"other"}; }).cached);
    CHECK(fs::status(cache).permissions() == fs::perms::owner_all);
    REQUIRE(filesIn(cache).size() == 2);
    CHECK(fs::status(filesIn(cache)[0]).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    CHECK_THAT(kernels.describe(), Catch::Contains("2 entries"));
}

TEST_CASE_METHOD(Sandbox, "the cache's folder and size come from the environment") {
    const ScopedVariable unset("TILEROLL_CACHE_DIR", "");
    const ScopedVariable home("HOME", folder / "home");
    const ScopedVariable caches("XDG_CACHE_HOME", GENERATE(true, false) ? folder / "home/.cache" : "relative");
    hits(Cache::ofUser(), "a");
    CHECK(filesIn(folder / "home/.cache/tileroll").size() == 1);
    const ScopedVariable none("TILEROLL_CACHE_MB", "0");
    CHECK(!hits(Cache::ofUser(), "a"));
    const ScopedVariable bad("TILEROLL_CACHE_MB", "1GB");
    CHECK_THROWS_AS(Cache::ofUser(), Error);
}

TEST_CASE_METHOD(Sandbox, "a damaged entry costs one compilation") {
    const Cache kernels = Cache::ofUser();
    hits(kernels, "a");
    const fs::path entry = filesIn(cache)[0];
    SECTION("cut short") {
        fs::resize_file(entry, GENERATE(0, 10, 64, 500));
    }
    SECTION("a changed byte") {
        std::fstream(entry).seekp(GENERATE(0, 66, 500)).put('?');
    }
    SECTION("another key's") {
        hits(Cache(folder / "other", 1 << 20), "b");
        fs::rename(filesIn(folder / "other")[0], entry);
    }
    SECTION("writable by others") {
        fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
    }
    SECTION("a pipe") {
        fs::remove(entry);
        REQUIRE(mkfifo(entry.c_str(), S_IRWXU) == 0);
    }
    CHECK(!hits(kernels, "a"));
    CHECK(hits(kernels, "a"));
}

TEST_CASE_METHOD(Sandbox, "a writer that is killed halfway leaves no entry, and its draft is evicted") {
    const Cache kernels(cache, 1500);
    const int status = statusOf(inChild([&] {
        const rlimit half{500, 500};
        setrlimit(RLIMIT_FSIZE, &half);
        std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
        return hits(kernels, "a");
    }));
    REQUIRE(WIFSIGNALED(status));
    REQUIRE(filesIn(cache).size() == 1);
    age(cache);
    CHECK(!hits(kernels, "a"));
    CHECK(hits(kernels, "a"));
    CHECK(filesIn(cache).size() == 1);
}

TEST_CASE_METHOD(Sandbox, "processes share a cache that they are all evicting from") {
    const Cache kernels(cache, 6000);
    std::vector<pid_t> children;
    for (int process = 1; process <= 4; ++process)
        children.push_back(inChild([&] {
            int found = 0;
            for (int round = 0; round < 200; ++round)
                found += hits(kernels, std::to_string(round / 2 * process % 9));
            return found > 0;
        }));
    for (const pid_t child : children)
        CHECK(statusOf(child) == 0);
    age(cache);
    REQUIRE(statusOf(inChild([&] { return !hits(kernels, "theirs"); })) == 0);
    CHECK(hits(kernels, "theirs"));
}

TEST_CASE_METHOD(Sandbox, "eviction takes the entry that was used longest ago, and no other files") {
    const Cache kernels(cache, 3500);
    fs::create_directories(cache);
    std::ofstream(cache / "notes.kernel") << std::string(5000, 'x');
    for (const char* key : {"a", "b", "c", "a", "d"}) {
        age(cache);
        hits(kernels, key);
    }
    CHECK(filesIn(cache).size() == 4);
    CHECK(fs::exists(cache / "notes.kernel"));
    for (const char* key : {"a", "c", "d"})
        CHECK(hits(kernels, key));
    CHECK(!hits(kernels, "b"));
}

TEST_CASE_METHOD(Sandbox, "a cache that cannot be written still serves what it has", "[skippable]") {
    std::ofstream(folder / "file") << "not a folder";
    CHECK(!hits(Cache(folder / "file/cache", 1 << 20), "a"));
    CHECK(!hits(Cache("", 1 << 20), "a"));

    // Permissions do not bind root.
    const bool isRoot = geteuid() == 0;
    if (isRoot && chown(folder.c_str(), nobody, nobody) != 0) {
        test::skip("there is no other user to become");
        return;
    }
    CHECK(statusOf(inChild([&] {
              if (isRoot && setuid(nobody) != 0)
                  return false;
              const Cache kernels = Cache::ofUser();
              hits(kernels, "a");
              fs::permissions(cache, fs::perms::owner_read | fs::perms::owner_exec);
              return hits(kernels, "a") && !hits(kernels, "b") && !hits(kernels, "b");
          })) == 0);
    fs::permissions(cache, fs::perms::owner_all);
}

TEST_CASE_METHOD(Sandbox, "another user's folder or entry is not trusted", "[skippable]") {
    const Cache kernels = Cache::ofUser();
    hits(kernels, "a");
    if (chown(filesIn(cache)[0].c_str(), nobody, nobody) != 0 || geteuid() == nobody) {
        test::skip("only root can give a file away");
        return;
    }
    CHECK(!hits(kernels, "a"));
    REQUIRE(chown(cache.c_str(), nobody, nobody) == 0);
    CHECK(!hits(kernels, "a"));
    CHECK(!hits(kernels, "b"));
    CHECK(filesIn(cache).size() == 1);
    CHECK_THAT(kernels.describe(), Catch::Contains("not used"));
}
