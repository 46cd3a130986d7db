/*
 * The `cufile` transport: GPUDirect Storage. Each worker has a registered buffer on each GPU.
 * Copies between that and the planner's buffer lie outside the transfer's latency.
 *
 * NVIDIA's libraries are loaded at run time, and their headers give the calls their types.
 */
#include "backends.h"

#if __has_include(<cufile.h>)
#include "crew.h"
#include "host.h"
#include "numbers.h"

#include <cufile.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GPUS_MOST = 64 };

/* The headers turn some names into versioned ones, so each is expanded before it is quoted. */
#define QUOTED(name) #name
#define DECLARE(name) __typeof__(name) *name;
#define FIND(name) &&find(library, QUOTED(name), &gpus->name, fault)
/* clang-format off */
#define CUDA_CALLS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDevicePrimaryCtxRetain) \
    X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) X(cuStreamSynchronize) X(cuMemAlloc) \
    X(cuMemFree) X(cuMemcpyDtoH) X(cuMemcpyHtoD)
#define CUFILE_CALLS(X) \
    X(cuFileDriverOpen) X(cuFileDriverGetProperties) X(cuFileBufRegister) X(cuFileBufDeregister) \
    X(cuFileHandleRegister) X(cuFileHandleDeregister) X(cuFileRead) X(cuFileWrite)
/* clang-format on */

struct gpu {
    CUdevice device;
    CUcontext context;
    CUdeviceptr *buffers;
    unsigned registered;
};

struct gpus {
    CUDA_CALLS(DECLARE)
    CUFILE_CALLS(DECLARE)
    enum route route;
    int count;
    struct gpu each[GPUS_MOST];
    _Atomic CUfileHandle_t *files; /* by descriptor, which the kernel hands from worker to worker */
};

static bool find(void *library, const char *name, void *slot, struct fault *fault)
{
    void *address = dlsym(library, name);
    memcpy(slot, &address, sizeof address);
    return address || fail_input(fault, "ai_io=cufile: %s", dlerror());
}

static void *load(const char *name, const char *package, struct fault *fault)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        fail_input(fault, "ai_io=cufile needs %s: %s", package, dlerror());
    return library;
}

static bool find_calls(struct gpus *gpus, struct fault *fault)
{
    void *library;
    return (library = load("libcuda.so.1", "a GPU and NVIDIA's driver", fault)) CUDA_CALLS(FIND) &&
           (library = load("libcufile.so.0", "NVIDIA's libcufile", fault)) CUFILE_CALLS(FIND);
}

static const char *cuda_reason(const struct gpus *gpus, CUresult result)
{
    const char *reason = NULL;
    gpus->cuGetErrorString(result, &reason);
    return reason ?: "an unknown CUDA error";
}

static bool cuda_did(const struct gpus *gpus, CUresult result, const char *action,
                     struct fault *fault)
{
    return result == CUDA_SUCCESS ||
           fail_input(fault, "ai_io=cufile: cannot %s: %s", action, cuda_reason(gpus, result));
}

static bool cufile_did(CUfileError_t status, const char *action, struct fault *fault)
{
    return status.err == CU_FILE_SUCCESS || fail_input(fault, "ai_io=cufile: cannot %s: %s", action,
                                                       cufileop_status_error(status.err));
}

/* Where its compatibility mode is allowed, cuFile picks per file and does not tell. */
static enum route route_of(const CUfileDrvProps_t *properties)
{
    const char *forced = getenv("CUFILE_FORCE_COMPAT_MODE");
    if (forced && strcasecmp(forced, "true") == 0)
        return ROUTE_GPU_COMPATIBILITY;
    if (!(properties->nvfs.dcontrolflags & 1U << CU_FILE_ALLOW_COMPAT_MODE))
        return ROUTE_GPU_DIRECT;
    return properties->nvfs.dstatusflags ? ROUTE_GPU_EITHER : ROUTE_GPU_COMPATIBILITY;
}

/* The driver stays open until the process ends, since jobs that are threads share it. */
static bool open_driver(struct gpus *gpus, struct fault *fault)
{
    CUfileDrvProps_t properties = {0};
    if (!find_calls(gpus, fault) || !cuda_did(gpus, gpus->cuInit(0), "find a GPU", fault) ||
        !cuda_did(gpus, gpus->cuDeviceGetCount(&gpus->count), "count the GPUs", fault))
        return false;
    if (gpus->count < 1 || gpus->count > GPUS_MOST)
        return fail_input(fault, "ai_io=cufile: this host shows %d GPUs; expected 1 to %d",
                          gpus->count, GPUS_MOST);
    CUfileError_t opened = gpus->cuFileDriverOpen();
    if ((opened.err != CU_FILE_DRIVER_ALREADY_OPEN && !cufile_did(opened, "start cuFile", fault)) ||
        !cufile_did(gpus->cuFileDriverGetProperties(&properties), "ask cuFile its mode", fault))
        return false;
    gpus->route = route_of(&properties);
    return true;
}

static void *as_pointer(CUdeviceptr address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): cuFile takes them so */
}

static bool equip(struct gpus *gpus, int index, const struct transport_config *config,
                  struct fault *fault)
{
    struct gpu *gpu = &gpus->each[index];
    if (!(gpu->buffers = calloc(config->depth, sizeof *gpu->buffers)))
        return fail_memory(fault);
    CUresult result = gpus->cuDeviceGet(&gpu->device, index)
                          ?: gpus->cuDevicePrimaryCtxRetain(&gpu->context, gpu->device)
                          ?: gpus->cuCtxSetCurrent(gpu->context);
    if (!cuda_did(gpus, result, "use a GPU", fault))
        return false;
    for (; gpu->registered < config->depth; gpu->registered++) {
        CUdeviceptr *buffer = &gpu->buffers[gpu->registered];
        if (!cuda_did(gpus, gpus->cuMemAlloc(buffer, config->buffer_bytes),
                      "get GPU memory (lower iodepth or bs)", fault))
            return false;
        if (!cufile_did(gpus->cuFileBufRegister(as_pointer(*buffer), config->buffer_bytes, 0),
                        "pin GPU memory (lower iodepth or bs)", fault)) {
            gpus->cuMemFree(*buffer);
            return false;
        }
    }
    return true;
}

static void destroy(void *context)
{
    struct gpus *gpus = context;
    for (struct gpu *gpu = gpus->each; gpu < gpus->each + GPUS_MOST; gpu++) {
        if (gpu->context) {
            gpus->cuCtxSetCurrent(gpu->context);
            for (unsigned index = 0; index < gpu->registered; index++) {
                gpus->cuFileBufDeregister(as_pointer(gpu->buffers[index]));
                gpus->cuMemFree(gpu->buffers[index]);
            }
            gpus->cuDevicePrimaryCtxRelease(gpu->device);
        }
        free(gpu->buffers);
    }
    free((void *)gpus->files);
    free(gpus);
}

static void note_cuda(const struct gpus *gpus, struct op *op, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    op->result = -EIO;
    op->reason = cuda_reason(gpus, result);
}

static void transfer(const struct gpus *gpus, struct op *op, unsigned worker)
{
    op->notes.route = (uint8_t)gpus->route;
    op->notes.gpu = (uint8_t)(op->rank % (unsigned)gpus->count);
    const struct gpu *gpu = &gpus->each[op->notes.gpu];
    CUdeviceptr memory = gpu->buffers[worker];
    uint8_t *host = op->buffer + op->moved;
    size_t length = op->length - op->moved;
    off_t offset = (off_t)(op->offset + op->moved);
    CUresult ready = gpus->cuCtxSetCurrent(gpu->context);
    /* A copy from pageable memory returns before it has reached the GPU. */
    if (ready == CUDA_SUCCESS && op->kind == OP_WRITE)
        ready = gpus->cuMemcpyHtoD(memory, host, length) ?: gpus->cuStreamSynchronize(NULL);
    if (!op->started)
        op->started = host_now();
    op->finished = op->started;
    note_cuda(gpus, op, ready);
    if (ready != CUDA_SUCCESS)
        return;

    CUfileHandle_t file = gpus->files[op->file];
    ssize_t moved = op->kind == OP_READ
                        ? gpus->cuFileRead(file, as_pointer(memory), length, offset, 0)
                        : gpus->cuFileWrite(file, as_pointer(memory), length, offset, 0);
    op->result = moved == -1 ? -errno : moved;
    op->finished = host_now();
    if (moved < -CUFILEOP_BASE_ERR) {
        op->result = -EIO;
        op->reason = CUFILE_ERRSTR((int)moved);
    } else if (op->kind == OP_READ && moved > 0 && !op->unseen) {
        note_cuda(gpus, op, gpus->cuMemcpyDtoH(host, memory, (size_t)moved));
    }
}

static void register_file(const struct gpus *gpus, struct op *op)
{
    int file = (int)op->result;
    CUfileDescr_t description = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = file};
    CUfileHandle_t handle;
    CUfileOpError error = gpus->cuFileHandleRegister(&handle, &description).err;
    op->finished = host_now();
    if (error == CU_FILE_SUCCESS) {
        gpus->files[file] = handle;
        return;
    }
    close(file);
    op->result = -ENOTSUP;
    op->reason = cufileop_status_error(error);
}

/* Files that are opened buffered hold an engine's own small records, which stay on the host. */
static void execute(void *context, struct op *op, unsigned worker)
{
    const struct gpus *gpus = context;
    CUfileHandle_t file =
        op->file >= 0 && op->file < DESCRIPTORS_MOST ? gpus->files[op->file] : NULL;
    if (file && op_is_transfer(op)) {
        transfer(gpus, op, worker);
        return;
    }
    if (file && op->kind == OP_CLOSE) {
        op->started = host_now();
        gpus->cuFileHandleDeregister(file);
        gpus->files[op->file] = NULL;
    }
    posix_execute(op);
    if (op->kind == OP_OPEN && (op->flags & OPEN_DIRECT) && op->result >= 0 &&
        op->result < DESCRIPTORS_MOST)
        register_file(gpus, op);
}

/* Tried in a child: CUDA cannot be used in a process forked from one that has started it. */
bool cufile_available(struct fault *fault)
{
    struct fault *found = shared_memory_create(sizeof *found, fault);
    if (!found)
        return false;
    pid_t child = fork();
    if (child == 0) {
        open_driver(&(struct gpus){0}, found);
        _exit(0);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        fail_errno(fault, "try", "cuFile");
    else if (status)
        fail_input(fault, "ai_io=cufile: NVIDIA's libraries crashed as they started");
    else if (found->kind)
        fail_input(fault, "%s", found->message);
    shared_memory_destroy(found, sizeof *found);
    return !fault->kind;
}

struct transport *cufile_create(const struct transport_config *config, struct fault *fault)
{
    struct gpus *gpus = calloc(1, sizeof *gpus);
    if (!gpus) {
        fail_memory(fault);
        return NULL;
    }
    bool ready =
        ((gpus->files = calloc(DESCRIPTORS_MOST, sizeof *gpus->files)) || fail_memory(fault)) &&
        open_driver(gpus, fault);
    for (int index = 0; ready && index < gpus->count; index++)
        ready = equip(gpus, index, config, fault);
    if (ready)
        return threads_create_with(config, (struct executor){execute, destroy, gpus}, fault);
    destroy(gpus);
    return NULL;
}
#else
bool cufile_available(struct fault *fault)
{
    return fail_input(fault, "ai_io=cufile: this build has no cuFile. Install CUDA's libcufile-dev "
                             "and run make clean all, or run make cufile to fetch its headers");
}

struct transport *cufile_create(const struct transport_config *config, struct fault *fault)
{
    (void)config;
    cufile_available(fault);
    return NULL;
}
#endif
