// Preloaded into scorebox, it makes the kernel seem to have the Landlock version in LANDLOCK_VERSION, or with 0 none.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

static long (*real_syscall)(long, ...);
static int version;

__attribute__((constructor)) static void start(void) {
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    version = atoi(getenv("LANDLOCK_VERSION"));
}

long syscall(long number, ...) {
    long a[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
    va_end(list);
    if (!real_syscall) start();
    if (number == SYS_landlock_create_ruleset && version == 0) return errno = ENOSYS, -1;
    if (number == SYS_landlock_create_ruleset && (int)a[2] == 1) return version;
    return real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
