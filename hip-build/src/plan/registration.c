/* Under clang's new offload driver, an RDC host object only lists its kernels and variables in a section. This
   registers them, as the old driver's objects do themselves. hip-build gives the section, the bundle and the handle
   names of the unit's own. */

struct entry {
    unsigned long reserved;
    unsigned short version, language;
    unsigned flags;
    void *address;
    char *name;
    unsigned long size, data;
    void *other_address;
};

enum { KIND = 7, MANAGED = 1, SURFACE = 2, TEXTURE = 3, EXTERN = 8, CONSTANT = 16, NORMALIZED = 32 };

#define HIDDEN __attribute__((visibility("hidden")))
extern HIDDEN __attribute__((weak)) struct entry __start_llvm_offload_entries[], __stop_llvm_offload_entries[];
extern HIDDEN const char __hip_fatbin[];
extern HIDDEN void **__hip_gpubin_handle;

int atexit(void (*)(void));
void **__hipRegisterFatBinary(const void *);
void __hipUnregisterFatBinary(void **);
int __hipRegisterFunction(void **, void *, char *, char *, int, void *, void *, void *, void *, int *);
void __hipRegisterVar(void **, void *, char *, char *, int, unsigned long, int, int);
void __hipRegisterManagedVar(void **, void *, void *, char *, unsigned long, unsigned);
void __hipRegisterSurface(void **, void *, char *, char *, int, int);
void __hipRegisterTexture(void **, void *, char *, char *, int, int, int);

__attribute__((section(".hipFatBinSegment"), aligned(8))) static const struct {
    unsigned magic, version;
    const void *bundle, *unused;
} wrapper = {0x48495046, 1, __hip_fatbin, 0};

static void unregister_all(void) {
    if (__hip_gpubin_handle) __hipUnregisterFatBinary(__hip_gpubin_handle);
    __hip_gpubin_handle = 0;
}

/* Each file that uses an `extern __managed__` variable lists it, and the runtime would allocate it for each. */
static int is_repeat(const struct entry *entry) {
    for (const struct entry *e = __start_llvm_offload_entries; e != entry; e++)
        if (e->address == entry->address && e->other_address == entry->other_address) return 1;
    return 0;
}

/* Early, so that a static initialiser can launch a kernel. */
__attribute__((constructor(101))) static void register_all(void) {
    if (!__hip_gpubin_handle) __hip_gpubin_handle = __hipRegisterFatBinary(&wrapper);
    void **handle = __hip_gpubin_handle;
    for (struct entry *e = __start_llvm_offload_entries; e != __stop_llvm_offload_entries; e++) {
        int kind = e->flags & KIND, is_extern = !!(e->flags & EXTERN);
        if (kind == MANAGED && is_repeat(e)) continue;
        if (e->size == 0)
            __hipRegisterFunction(handle, e->address, e->name, e->name, -1, 0, 0, 0, 0, 0);
        else if (kind == MANAGED)
            __hipRegisterManagedVar(handle, e->other_address, e->address, e->name, e->size, e->data);
        else if (kind == SURFACE)
            __hipRegisterSurface(handle, e->address, e->name, e->name, e->data, is_extern);
        else if (kind == TEXTURE)
            __hipRegisterTexture(handle, e->address, e->name, e->name, e->data, !!(e->flags & NORMALIZED), is_extern);
        else
            __hipRegisterVar(handle, e->address, e->name, e->name, is_extern, e->size, !!(e->flags & CONSTANT), 0);
    }
    atexit(unregister_all);
}
