/* What libraries from Debian's newer suites call, and Debian 12's C and C++ libraries lack. Each
   symbol has the version under which they ask for it. */

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define AS(name) __attribute__((symver(name)))

/* C23 changed these only to accept binary numbers. */
#define READS_NUMBER(type, name) \
    AS("__isoc23_" #name "@@GLIBC_2.38") \
    type new_##name(const char *text, char **end, int base) { return name(text, end, base); }

READS_NUMBER(long, strtol)
READS_NUMBER(long long, strtoll)
READS_NUMBER(unsigned long, strtoul)
READS_NUMBER(unsigned long long, strtoull)

AS("__isoc23_sscanf@@GLIBC_2.38") int new_sscanf(const char *text, const char *format, ...) {
    va_list places;
    va_start(places, format);
    int count = vsscanf(text, format, places);
    va_end(places);
    return count;
}

AS("__isoc23_scanf@@GLIBC_2.38") int new_scanf(const char *format, ...) {
    va_list places;
    va_start(places, format);
    int count = vscanf(format, places);
    va_end(places);
    return count;
}

/* A remainder is exact in any precision. Calling `fmod` here would be a call to itself. */
AS("fmod@@GLIBC_2.38") double new_fmod(double x, double y) { return fmodl(x, y); }
AS("fmodf@@GLIBC_2.38") float new_fmodf(float x, float y) { return fmodl(x, y); }

/* A call to this only makes sure that the C++ library is loaded. */
AS("_ZSt21ios_base_library_initv@@GLIBCXX_3.4.32") void start_streams(void) {}

AS("__cxa_call_terminate@@CXXABI_1.3.15") void terminate(void *exception) {
    (void)exception;
    abort();
}
