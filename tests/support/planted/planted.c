/* Spends its CPU time in burn_cpu, until its standard input is closed. */
#include <poll.h>
#include <stdio.h>

static volatile unsigned long number;

__attribute__((noinline)) static void burn_cpu(void) {
    for (unsigned long i = 0; i < 3000000; i++)
        number = number * 31 + i;
}

int main(void) {
    struct pollfd input = { .fd = 0, .events = POLLIN };
    puts("ready");
    fflush(stdout);
    while (poll(&input, 1, 5) == 0)
        burn_cpu();
    return 0;
}
