// What clang calls to make a `__bf16` on the host. Rust's builtins lack these, as does libgcc before
// GCC 13.

#define CARRIED __attribute__((weak, visibility("hidden")))

typedef union {
    float value;
    unsigned bits;
} Single;

// Rounds to the nearest, and a tie to the even one.
static __bf16 from_single(Single single) {
    union {
        unsigned short bits;
        __bf16 value;
    } result;
    const unsigned magnitude = single.bits & 0x7fffffff, infinity = 0x7f800000, quiet = 0x40;
    if (magnitude > infinity) {
        result.bits = single.bits >> 16 | quiet;
    } else {
        result.bits = (single.bits + 0x7fff + (single.bits >> 16 & 1)) >> 16;
    }
    return result.value;
}

CARRIED __bf16 __truncsfbf2(float value) { return from_single((Single){value}); }

// An inexact value first becomes the odd one of its two neighbours, so that it is rounded only once.
#define FROM_WIDER(name, type)                                                      \
    CARRIED __bf16 name(type value) {                                               \
        Single single = {(float)value};                                             \
        if (single.value != value && value == value) {                              \
            single.bits -= value < 0 ? single.value < value : single.value > value; \
            single.bits |= 1;                                                       \
        }                                                                           \
        return from_single(single);                                                 \
    }

FROM_WIDER(__truncdfbf2, double)
#ifdef __x86_64__
FROM_WIDER(__truncxfbf2, long double)
FROM_WIDER(__trunctfbf2, __float128)
#else
FROM_WIDER(__trunctfbf2, long double)
#endif
