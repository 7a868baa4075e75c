#include "runtime/index_check.hpp"

#include <tileroll/error.hpp>

#include <algorithm>

namespace tileroll {

IndexCheck::IndexCheck(std::shared_ptr<const ir::IndexCounts> counts, const Kernel& counter, Arguments arguments,
                       Device device, const PlanOptions& options)
    : counts_(std::move(counts)), backend_(backendFor(counter.target())),
      memory_(backend_->allocate(counts_->places.size() * sizeof(std::int64_t))),
      plan_(counter.plan(withOwnOutputs(std::move(arguments), device), {.stream = options.stream})) {}

Arguments IndexCheck::withOwnOutputs(Arguments arguments, Device device) const {
    std::erase_if(arguments.tensors, [&](const auto& entry) {
        return std::ranges::count(counts_->program.buffers, entry.first, &Buffer::name) == 0;
    });
    for (std::size_t place = 0; place < counts_->places.size(); ++place)
        arguments.tensors[counts_->outputFor(place)] = {
            {.data = static_cast<std::int64_t*>(memory_.get()) + place, .type = DataType::I64, .device = device}};
    return arguments;
}

void IndexCheck::run(const LaunchOptions& options) {
    plan_.launch(options);
    std::vector<std::int64_t> found(counts_->places.size());
    backend_->download(found.data(), memory_.get(), found.size() * sizeof(std::int64_t), options.stream);
    backend_->synchronize(options.stream);
    for (std::size_t place = 0; place < found.size(); ++place)
        if (found[place] > 0)
            throw Error(counts_->describe(place, found[place]));
}

} // namespace tileroll
