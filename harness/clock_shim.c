/* Preloaded into a server, shifts its wall clock by the microseconds in the file CLOCK_SHIFT.
   The file is mapped, so a write to it steps the clock of every process at once. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

static volatile long long *shift;

__attribute__((constructor)) static void map_the_shift(void) {
    shift = mmap(0, sizeof *shift, PROT_READ, MAP_SHARED, open(getenv("CLOCK_SHIFT"), O_RDONLY), 0);
}

int gettimeofday(struct timeval *now, void *zone) {
    struct timespec real;
    clock_gettime(CLOCK_REALTIME, &real);
    long long microseconds = real.tv_sec * 1000000LL + real.tv_nsec / 1000 + (shift ? *shift : 0);
    now->tv_sec = microseconds / 1000000;
    now->tv_usec = microseconds % 1000000;
    return 0;
}
