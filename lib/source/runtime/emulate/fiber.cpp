#include "runtime/emulate/fiber.hpp"

#include <boost/context/protected_fixedsize_stack.hpp>

#include <utility>
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

namespace tileroll {
namespace {

namespace context = boost::context;

class StackPool {
public:
    StackPool() = default;
    StackPool(const StackPool&) = delete;
    StackPool& operator=(const StackPool&) = delete;
    ~StackPool() {
        for (context::stack_context& stack : free_)
            allocator_.deallocate(stack);
    }

    context::stack_context take() {
        if (free_.empty())
            return allocator_.allocate();
        const context::stack_context stack = free_.back();
        free_.pop_back();
#ifdef ASAN_UNPOISON_MEMORY_REGION
        // AddressSanitizer still guards the frames that an exception left on this stack.
        ASAN_UNPOISON_MEMORY_REGION(static_cast<char*>(stack.sp) - stack.size, stack.size);
#endif
        return stack;
    }
    void give(const context::stack_context& stack) { free_.push_back(stack); }

private:
    context::protected_fixedsize_stack allocator_{512 << 10};
    std::vector<context::stack_context> free_;
};

thread_local StackPool pool;

struct ReturnToPool {
    static void deallocate(const context::stack_context& stack) { pool.give(stack); }
};

} // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(pool.take()) {
    const auto repeat = [this](context::fiber&& caller) {
        for (caller_ = std::move(caller); !ending_; suspend()) {
            midway_ = true;
            try {
                body_();
            } catch (const std::exception&) { // Not Boost's own exception, which unwinds a destroyed fiber.
                failure_ = std::current_exception();
            }
            midway_ = false;
        }
        return std::move(caller_);
    };
    self_ = {std::allocator_arg, context::preallocated(stack_.sp, stack_.size, stack_), ReturnToPool{}, repeat};
}

// Returning is a hundred times quicker than being unwound, which is left to those that stopped midway.
Fiber::~Fiber() {
    ending_ = true;
    if (!midway_)
        self_ = std::move(self_).resume();
}

void Fiber::resume() {
    self_ = std::move(self_).resume();
    if (failure_)
        std::rethrow_exception(std::exchange(failure_, nullptr));
}

} // namespace tileroll
