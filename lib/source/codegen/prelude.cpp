#include "codegen/prelude.hpp"

#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_set>
#include <vector>

namespace tileroll {
namespace {

struct EmbeddedFile {
    std::string_view path;
    std::string_view text;
};

constexpr EmbeddedFile embeddedFiles[] = {
#include "prelude_files.inc"
};

using Identifiers = std::unordered_set<std::string_view>;

struct Piece {
    /// What follows the colon.
    std::string_view heading;
    bool replaces = false;
    Identifiers defines{};
    /// The name after `if`, or empty.
    std::string_view condition{};
    std::string_view text{};
    Identifiers uses{};
};

bool isWordCharacter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// Removes the first line from `text`.
std::string_view takeLine(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

/// Those outside line comments.
Identifiers wordsOf(std::string_view text) {
    Identifiers words;
    while (!text.empty()) {
        const auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, isWordCharacter) - text.begin());
        if (length > 0)
            words.insert(text.substr(0, length));
        if (text.starts_with("//"))
            takeLine(text);
        else
            text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return words;
}

Piece pieceHeadedBy(std::string_view line) {
    Piece piece{.heading = line.substr(line.find(':') + 2), .replaces = line.starts_with("// replace: ")};
    const std::size_t conditional = piece.heading.find(" if ");
    piece.defines = wordsOf(piece.heading.substr(0, conditional));
    if (conditional != std::string_view::npos)
        piece.condition = piece.heading.substr(conditional + 4);
    return piece;
}

std::vector<Piece> piecesOf(std::string_view file) {
    std::vector<Piece> pieces;
    const char* body = nullptr;
    while (!file.empty()) {
        const std::string_view line = takeLine(file);
        if (line.starts_with("// piece: ") || line.starts_with("// replace: ")) {
            pieces.push_back(pieceHeadedBy(line));
            body = file.data();
        } else if (body != nullptr && !line.empty()) {
            pieces.back().text = {body, line.data() + line.size()};
        }
    }
    for (Piece& piece : pieces)
        piece.uses = wordsOf(piece.text);
    return pieces;
}

const std::map<std::string_view, std::vector<Piece>>& piecesByFile() {
    static const auto files = [] {
        std::map<std::string_view, std::vector<Piece>> parsed;
        for (const EmbeddedFile& file : embeddedFiles)
            parsed[file.path.substr(0, file.path.rfind('.'))] = piecesOf(file.text);
        return parsed;
    }();
    return files;
}

std::vector<std::string_view> gpuFiles(std::vector<std::string_view> compiler, std::string_view instructions) {
    compiler.insert(compiler.end(),
                    {"common/types", "gpu/vector", "gpu/maths", "common/library", "common/arithmetic", "common/casts",
                     instructions, "gpu/memory", "gpu/partial", "gpu/pairs", "common/indices"});
    return compiler;
}

std::vector<std::string_view> nvidiaFiles(std::string_view architecture) {
    int capability = 0;
    architecture.remove_prefix(architecture.find('_') + 1);
    std::from_chars(architecture.data(), architecture.data() + architecture.size(), capability);
    std::vector<std::string_view> files = gpuFiles({"nvidia/compiler", "gpu/compiler"}, "nvidia/instructions");
    if (capability >= 80)
        files.emplace_back("nvidia/sm_80");
    if (capability >= 89)
        files.emplace_back("nvidia/sm_89");
    return files;
}

std::vector<std::string_view> amdFiles(std::string_view architecture) {
    std::vector<std::string_view> files = gpuFiles({"amd/compiler", "gpu/compiler"}, "amd/instructions");
    if (architecture.starts_with("gfx942"))
        files.emplace_back("amd/gfx942");
    return files;
}

std::vector<std::string_view> filesFor(const Target& target, const Machine& machine) {
    switch (target.kind) {
    case Target::Kind::Amd: return amdFiles(machine.architecture);
    case Target::Kind::Nvidia: return nvidiaFiles(machine.architecture);
    case Target::Kind::Sycl: return gpuFiles({"sycl/compiler"}, "sycl/instructions");
    case Target::Kind::Emulate:
        return {"emulate/interface", "emulate/compiler", "common/types",      "common/host",  "gpu/vector",
                "gpu/maths",         "common/library",   "common/arithmetic", "common/casts", "emulate/instructions",
                "gpu/partial",       "common/indices"};
    case Target::Kind::Cpu: break;
    }
    return {"cpu/compiler",   "common/types",      "common/host",  "cpu/vector",    "cpu/lanes",       "cpu/maths",
            "common/library", "common/arithmetic", "common/casts", "cpu/exp",       "cpu/conversions", "cpu/folds",
            "cpu/pairs",      "cpu/remainder",     "cpu/memory",   "common/indices"};
}

std::vector<const Piece*> piecesFor(const Target& target, const Machine& machine) {
    std::vector<const Piece*> pieces;
    for (const std::string_view file : filesFor(target, machine)) {
        for (const Piece& piece : piecesByFile().at(file)) {
            if (piece.replaces) {
                const auto erased = std::erase_if(pieces, [&](const Piece* p) { return p->heading == piece.heading; });
                check(erased == 1, "a piece of the prelude replaces one before it");
            }
            pieces.push_back(&piece);
        }
    }
    return pieces;
}

bool isNeeded(const Piece& piece, const Identifiers& used) {
    return (piece.condition.empty() || used.contains(piece.condition)) &&
           std::ranges::any_of(piece.defines, [&](std::string_view name) { return used.contains(name); });
}

/// Adds what the needed pieces use, until nothing is new. Most use only earlier ones, so it goes backwards.
void addIndirectUses(const std::vector<const Piece*>& pieces, Identifiers& used) {
    for (std::size_t known = 0; known != used.size();) {
        known = used.size();
        for (std::size_t i = pieces.size(); i-- > 0;)
            if (isNeeded(*pieces[i], used))
                used.insert(pieces[i]->uses.begin(), pieces[i]->uses.end());
    }
}

/// HIP and CUDA launch a kernel by its own name.
std::string withoutExports(std::string_view kernels) {
    std::string kept;
    while (!kernels.empty())
        if (const std::string_view line = takeLine(kernels); !line.starts_with("EXPORT_KERNEL("))
            kept.append(line).push_back('\n');
    return kept;
}

constexpr std::pair<std::string_view, int Machine::*> machineMacros[] = {{"WAVE_SIZE", &Machine::waveSize},
                                                                         {"VECTOR_BYTES", &Machine::vectorBytes}};

} // namespace

std::string withPrelude(const Target& target, const Machine& machine, std::string_view kernels) {
    const std::vector<const Piece*> pieces = piecesFor(target, machine);
    const bool exports =
        std::ranges::any_of(pieces, [](auto* piece) { return piece->defines.contains("EXPORT_KERNEL"); });
    const std::string text = exports ? std::string(kernels) : withoutExports(kernels);
    Identifiers used = wordsOf(text);
    addIndirectUses(pieces, used);

    std::string source(target.kind == Target::Kind::Sycl ? syclInclude : "");
    source += "namespace tileroll_kernel {\n\n";
    for (const auto& [name, field] : machineMacros)
        if (used.contains(name))
            source += fmt::format("#define {} {}\n\n", name, machine.*field);
    for (const Piece* piece : pieces)
        if (isNeeded(*piece, used))
            source.append(piece->text).append("\n\n");
    return source + text + "\n} // namespace tileroll_kernel\n";
}

bool isReservedName(std::string_view name) {
    static const Identifiers reserved = [] {
        Identifiers names{"tileroll_kernel"};
        for (const auto& macro : machineMacros)
            names.insert(macro.first);
        for (const auto& file : piecesByFile())
            for (const Piece& piece : file.second)
                names.insert(piece.defines.begin(), piece.defines.end());
        return names;
    }();
    return reserved.contains(name);
}

} // namespace tileroll
