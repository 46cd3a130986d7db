/* What fio sees of an engine. Compiled once for each, with ENGINE naming it. */
#include "adapter.h"

extern const struct engine ENGINE;

static int setup(struct thread_data *td)
{
    return adapter_setup(td, &ENGINE);
}

/* fio's one file is virtual. */
static int pass_over_file(struct thread_data *td, struct fio_file *file)
{
    (void)td;
    (void)file;
    return 0;
}

static char name[64];
static struct ioengine_ops operations = {
    .name = name,
    .version = FIO_IOOPS_VERSION,
    .flags = FIO_DISKLESSIO | FIO_NOEXTEND | FIO_NODISKUTIL,
    .setup = setup,
    .init = adapter_init,
    .prep = adapter_prep,
    .queue = adapter_queue,
    .getevents = adapter_getevents,
    .event = adapter_event,
    .cleanup = adapter_cleanup,
    .open_file = pass_over_file,
    .close_file = pass_over_file,
};

/* fio's own check passes versions whose structs differ, so nothing else may run before this. */
__attribute__((visibility("default"))) void get_ioengine(struct ioengine_ops **engine)
{
    *engine = NULL;
    if (strcmp(fio_version_string, BUILT_FOR_FIO) != 0) {
        log_err("fio-ai: the %s engine was built for " BUILT_FOR_FIO ", and this is %s. Rebuild "
                "it: make FIO=<this fio> [FIO_SRC=<its source>], then make install\n",
                ENGINE.name, fio_version_string);
        return;
    }
    if (!operations.options) {
        snprintf(name, sizeof name, "libfio-ai-%s.so", ENGINE.name);
        operations.options = engine_options_table(&ENGINE);
        operations.option_struct_size = (int)engine_options_bytes();
    }
    *engine = &operations;
}
