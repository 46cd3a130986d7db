/* Prints the bytes per CPU-second at which one core fills 1 MiB buffers with fresh content. */
#include "content.h"
#include "host.h"
#include "numbers.h"

#include <stdio.h>

int main(void)
{
    static _Alignas(4096) uint8_t buffer[MIB];
    const struct content content = {.seed = host_nonce()};
    const uint64_t total = 16 * GIB, before = host_cpu_use().process;
    for (uint64_t offset = 0; offset < total; offset += sizeof buffer)
        content_fill(&content, 1, offset, buffer, sizeof buffer);
    printf("%.0f\n", (double)total / in_seconds(host_cpu_use().process - before));
    return 0;
}
