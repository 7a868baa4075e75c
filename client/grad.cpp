#include "command.hpp"
#include "program/program.hpp"

#include <fmt/format.h>
#include <tileroll/error.hpp>
#include <tileroll/substitution.hpp>
#include <yaml-cpp/yaml.h>

namespace tileroll::client {
namespace {

class Grad : public Command {
    void declare(Options& options) override {
        options.push_back({"file", "FILE", "A description", &file_});
        options.push_back(
            {"--of", "INPUT", "An input whose gradient is wanted (default: every float tensor)", &inputs_});
    }

    void run(Report& report) override {
        const Program forward = Program::load(file_), backward = gradient(forward, inputs_);
        std::string text = "# The backward pass of the description below.\n";
        for (const Buffer& buffer : std::span(backward.ir().buffers).subspan(inputsOf(forward).size()))
            text += fmt::format("#   {} {}\n", buffer.role == Buffer::Role::Input ? "takes" : "gives", buffer.name);

        YAML::Node description = YAML::LoadFile(file_);
        description["name"] = forward.name();
        // It was tuned for the forward pass.
        description.remove("schedule");
        for (const Buffer& buffer : inputsOf(forward))
            if (inputs_.empty() && std::ranges::all_of(buffer.types, [](DataType type) { return isFloat(type); }))
                description["backward"].push_back(buffer.name);
        for (const std::string& input : inputs_)
            description["backward"].push_back(input);
        description["backward"].SetStyle(YAML::EmitterStyle::Flow);

        YAML::Emitter out;
        out << YAML::BeginMap;
        for (const auto& entry : description) {
            out << entry.first;
            if (entry.first.Scalar() == "compute" && entry.second.IsScalar())
                out << YAML::Literal << entry.second.Scalar();
            else
                out << entry.second;
        }
        out << YAML::EndMap;
        text += std::string(out.c_str()) + "\n";
        report.print(text);
        report.json.add("description", text);
    }

    static std::span<const Buffer> inputsOf(const Program& program) {
        const std::vector<Buffer>& buffers = program.ir().buffers;
        return {buffers.begin(), std::ranges::find(buffers, Buffer::Role::Output, &Buffer::role)};
    }

    std::string file_;
    std::vector<std::string> inputs_;
};

const Registration gradCommand = registerCommand<Grad>("grad", "Print the description of the backward pass");

} // namespace
} // namespace tileroll::client
