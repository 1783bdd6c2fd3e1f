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

// An inexact value first becomes the odd one of its two neighbours, so that it is rounded only once.
static __bf16 from_wider(long double value) {
    Single single = {(float)value};
    if (single.value != value && value == value) {
        single.bits -= value < 0 ? single.value < value : single.value > value;
        single.bits |= 1;
    }
    return from_single(single);
}

CARRIED __bf16 __truncsfbf2(float value) { return from_single((Single){value}); }
CARRIED __bf16 __truncdfbf2(double value) { return from_wider(value); }
#ifdef __x86_64__
CARRIED __bf16 __truncxfbf2(long double value) { return from_wider(value); }
#else
CARRIED __bf16 __trunctfbf2(long double value) { return from_wider(value); }
#endif
