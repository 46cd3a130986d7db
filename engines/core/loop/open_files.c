#include "open_files.h"

#include "host.h"
#include "numbers.h"

#include <stdlib.h>
#include <string.h>

bool open_files_add(struct open_files *files, int handle)
{
    if ((size_t)handle >= files->room) {
        size_t room = 2 * (size_t)handle + 64;
        bool *grown = realloc(files->is_open, room);
        if (!grown)
            return false;
        memset(grown + files->room, 0, room - files->room);
        *files = (struct open_files){grown, room};
    }
    files->is_open[handle] = true;
    return true;
}

void open_files_remove(struct open_files *files, int handle)
{
    if ((size_t)handle < files->room)
        files->is_open[handle] = false;
}

void open_files_close(struct open_files *files, struct transport *transport)
{
    for (size_t handle = 0; handle < files->room; handle++) {
        if (!files->is_open[handle])
            continue;
        struct op close = {
            .kind = OP_CLOSE, .path = "", .flags = CLOSE_ABANDON, .file = (int)handle};
        struct op_queue finished = {0};
        transport->submit(transport, &close);
        while (!finished.first && !transport->collect(transport, host_now() + SECOND, &finished))
            continue;
    }
    free(files->is_open);
    *files = (struct open_files){0};
}
