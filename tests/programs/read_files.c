/* Opens, reads and closes each file named on standard input, and prints files per CPU-second. */
#include "host.h"
#include "numbers.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void)
{
    static _Alignas(4096) char buffer[MIB];
    uint64_t files = 0, before = host_cpu_use().process;
    for (char path[PATH_MAX]; fgets(path, sizeof path, stdin); files++) {
        path[strcspn(path, "\n")] = '\0';
        int file = open(path, O_RDONLY);
        if (file < 0 || read(file, buffer, sizeof buffer) < 0 || close(file) != 0)
            return 1;
    }
    printf("%.0f\n", (double)files / in_seconds(host_cpu_use().process - before));
    return 0;
}
