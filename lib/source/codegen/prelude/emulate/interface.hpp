// What a kernel asks of the emulator, which includes this file too. Every call concerns the work-item that is running.

// piece: Emulator
struct Emulator {
    static constexpr int exchange_bytes = 64;

    long long (*workgroup)();
    long long (*workgroups)();
    int (*workitem)();
    // The workgroup's array for the declaration that `site` identifies.
    void* (*shared)(const void* site, unsigned long bytes);
    void (*read)(void* to, const void* from, int bytes, int alignment);
    void (*write)(void* to, const void* from, int bytes, int alignment);
    void (*barrier)(int line);
    // Waits for the wave, and gives every lane's contribution, `exchange_bytes` apart.
    const void* (*exchange)(const void* mine, int bytes, int line);
    void (*uniform)(long long value, int line);
    // Of 16 bytes, or of zeros from null. Until they are awaited, the bytes at `to` are rubbish.
    void (*copy_later)(void* to, const void* from);
    void (*await_copies)();
};
