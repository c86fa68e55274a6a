/* Preloaded, this shifts the wall clock for compiled generators and for Python alike.
   libfaketime would too, but it breaks Python's time.sleep. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <semaphore.h>
#include <time.h>

long long clock_shift_ns;

static struct timespec shifted(struct timespec moment, long long by_ns)
{
    long long ns = moment.tv_sec * 1000000000LL + moment.tv_nsec + by_ns;
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    static int (*real)(clockid_t, struct timespec *);
    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    int status = real(clock, now);
    if (status == 0 && clock == CLOCK_REALTIME)
        *now = shifted(*now, clock_shift_ns);
    return status;
}

int timespec_get(struct timespec *now, int base)
{
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

/* Some builds of Python give a lock's deadline in wall time. The kernel's clock has not moved,
   so every timed wait would end at once. */
int sem_timedwait(sem_t *semaphore, const struct timespec *deadline)
{
    struct timespec unshifted = shifted(*deadline, -clock_shift_ns);
    return sem_clockwait(semaphore, CLOCK_REALTIME, &unshifted);
}
