// oneDNN primitives that are made once and run back to back, with no Python between them. Failures return false.
#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_debug.h>

#include <cstring>
#include <string>

namespace {

using dnnl::memory;

memory::format_tag tagNamed(const char* name) {
    return std::strcmp(name, "nhwc") == 0      ? memory::format_tag::nhwc
           : std::strcmp(name, "nChw16c") == 0 ? memory::format_tag::nChw16c
                                               : memory::format_tag::OIhw16i16o;
}

struct Batch {
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
    std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>> steps;

    memory matrix(std::int64_t rows, std::int64_t columns, void* data) const {
        return {{{rows, columns}, memory::data_type::f32, memory::format_tag::ab}, engine, data};
    }
};

} // namespace

/// Its version and its instruction set.
extern "C" const char* describe() {
    static const std::string text = std::to_string(dnnl_version()->major) + "." +
                                    std::to_string(dnnl_version()->minor) + ", " +
                                    dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
    return text.c_str();
}

extern "C" Batch* make_batch() {
    return new Batch;
}

extern "C" void free_batch(Batch* batch) {
    delete batch;
}

/// From f32. The destination has `tag`, or else `toStrides`. With a `scale` it is i8.
extern "C" bool add_reorder(Batch* batch, int rank, const std::int64_t* shape, const std::int64_t* fromStrides,
                            const std::int64_t* toStrides, const char* tag, void* from, void* to, float* scale) try {
    const memory::dims sizes(shape, shape + rank);
    const memory::data_type type = scale ? memory::data_type::s8 : memory::data_type::f32;
    const memory source({sizes, memory::data_type::f32, memory::dims(fromStrides, fromStrides + rank)}, batch->engine,
                        from);
    const memory destination(tag ? memory::desc(sizes, type, tagNamed(tag))
                                 : memory::desc(sizes, type, memory::dims(toStrides, toStrides + rank)),
                             batch->engine, to);
    std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, source}, {DNNL_ARG_DST, destination}};
    dnnl::primitive_attr attributes;
    if (scale) {
        attributes.set_scales_mask(DNNL_ARG_SRC, 0);
        arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC] =
            memory({{1}, memory::data_type::f32, memory::format_tag::a}, batch->engine, scale);
    }
    batch->steps.emplace_back(dnnl::reorder(source, destination, attributes), arguments);
    return true;
} catch (const dnnl::error&) {
    return false;
}

/// c = a @ b, all f32 and row-major.
extern "C" bool add_product(Batch* batch, std::int64_t m, std::int64_t n, std::int64_t k, void* a, void* b,
                            void* c) try {
    const memory left = batch->matrix(m, k, a), right = batch->matrix(k, n, b), result = batch->matrix(m, n, c);
    const dnnl::matmul product({batch->engine, left.get_desc(), right.get_desc(), result.get_desc()});
    batch->steps.push_back({product, {{DNNL_ARG_SRC, left}, {DNNL_ARG_WEIGHTS, right}, {DNNL_ARG_DST, result}}});
    return true;
} catch (const dnnl::error&) {
    return false;
}

extern "C" void run_batch(Batch* batch) {
    for (const auto& [primitive, arguments] : batch->steps)
        primitive.execute(batch->stream, arguments);
    batch->stream.wait();
}
