#include "job.hpp"

#include "io/file.hpp"
#include "runtime/backend.hpp"
#include "workload/sample.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <cstdlib>

namespace tileroll::client {
namespace {

std::pair<std::string, std::string> splitAssignment(const std::string& option, const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos)
        throw Error(fmt::format("{} takes NAME=VALUE, and {} has no '='", option, excerpt(text)));
    return {text.substr(0, equals), text.substr(equals + 1)};
}

} // namespace

void JobOptions::declareTarget(Options& options) {
    options.push_back({"--target", "TARGET", "auto, amd, nvidia, sycl, cpu or emulate", &target});
    options.push_back({"--arch", "ARCH", "A GPU architecture, such as gfx90a or sm_90", &architecture});
}

void JobOptions::declareSchedule(Options& options) {
    options.push_back({"--schedule", "KEY=VALUE", "Override a key of the schedule", &schedule});
}

void JobOptions::declareData(Options& options) {
    options.push_back(
        {"--input", "[NAME=]FILE", "Inputs from a safetensors or .npy file, in place of the sample", &inputs});
    options.push_back({"--set", "NAME=VALUE", "Give a size or a scalar, as `sample` does", &settings});
    options.push_back({"--seed", "N", "Seed the sample's random values", &seed});
}

Target JobOptions::targetToRun() const {
    return Target::named(target.empty() ? "auto" : target, architecture);
}

Target JobOptions::targetToGenerate() const {
    Target chosen = targetToRun();
    if (target.empty() && chosen.kind == Target::Kind::Cpu)
        chosen.kind = Target::Kind::Amd;
    try {
        return backendFor(chosen)->target();
    } catch (const EnvironmentError&) {
        if (!chosen.architecture.empty())
            throw;
        chosen.architecture = kindOf(chosen).usualArchitecture;
        return backendFor(chosen)->target();
    }
}

Job::Job(const std::string& file, JobOptions options)
    : file_(file), options_(std::move(options)), description_(loadDescription(file)), schedule_(program().schedule()) {
    for (const std::string& text : options_.schedule) {
        const auto [key, value] = splitAssignment("--schedule", text);
        schedule_.set(key, value);
    }
    for (const std::string& text : options_.settings) {
        const auto [name, value] = splitAssignment("--set", text);
        (options_.inputs.empty() ? description_.sample : settings_).set(program(), name, value);
    }
}

Data Job::data(bool needsValues) const {
    if (options_.inputs.empty()) {
        try {
            return {sampleInputs(ir(), description_.sample, needsValues ? std::optional(options_.seed) : std::nullopt)};
        } catch (const Error& error) {
            throw Error(fmt::format("{}: {}", file_, error.what()));
        }
    }
    if (!settings_.tensors.empty())
        throw Error(fmt::format("--set {} shapes the sample, which is not used once there is an --input",
                                settings_.tensors.begin()->first));
    return readInputs(ir(), options_.inputs, scalarsOf(settings_));
}

std::string Job::fileStem() const {
    constexpr std::size_t longest = 100;
    std::string stem = program().name().substr(0, longest);
    for (char& c : stem)
        if (const auto byte = static_cast<unsigned char>(c); byte < 0x80 && !std::isalnum(byte) && c != '-' && c != '.')
            c = '_';
    return stem.empty() || stem[0] == '.' || stem[0] == '-' ? "kernel" + stem : stem;
}

void requireSpared(const std::string& description, std::string_view option, const std::string& output) {
    if (std::error_code absent; std::filesystem::equivalent(description, output, absent))
        throw Error(fmt::format("{} would replace the description: name another file", option));
}

void prepareToTime(const Target& target, double seconds) {
    if (!std::isfinite(seconds) || seconds < 0)
        throw Error("--seconds takes a time that is not negative");
    if (target.kind == Target::Kind::Emulate)
        throw Error("the time that `emulate` takes says nothing of a GPU's: use --target cpu, amd, nvidia or sycl");
    // Unless they are bound, OpenMP's threads can share a core and wait milliseconds for each other.
    setenv("OMP_PROC_BIND", "true", 0);
}

} // namespace tileroll::client
