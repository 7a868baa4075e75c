// What `cpu` and `emulate` share as host code.

// piece: global_pointer
template <class T> INLINE T* global_pointer(i64 address) { return reinterpret_cast<T*>(address); }

// piece: prefetch
INLINE void prefetch(const void* p) { __builtin_prefetch(p); }

// piece: await_stores
INLINE void await_stores() {}

// piece: fence
INLINE void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
