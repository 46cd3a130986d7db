/*
 * A stand-in for both libcuda and libcufile, built against NVIDIA's headers. It is as strict as
 * those say: the host cannot touch device addresses, buffers and files must be registered, a thread
 * needs the right context, and a process forked after cuInit is refused.
 *
 * FAKE_GPUS       how many there are (1)
 * FAKE_GPU_MODE   direct (default), either or compatibility
 * FAKE_GPU_FAILS  the name of a call that is to fail
 * FAKE_GPU_LOG    a file that gets "call gpu bytes" for each call that moves or holds something
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <cufile.h>
#pragma GCC visibility pop

#define DEVICE_BIT (UINT64_C(1) << 62)
#define STATUS(error) ((CUfileError_t){.err = (error)})

enum { PAGE = 4096 };

struct CUctx_st {
    _Atomic int gpu;
};

/* Lies in the page before the memory that it describes. */
struct allocation {
    int gpu;
    size_t bytes, registered_bytes;
};

static struct CUctx_st contexts[64];
static _Thread_local CUcontext current;
static _Atomic pid_t started_in;
static _Atomic bool driver_open;

static bool is(const char *variable, const char *value)
{
    return strcmp(getenv(variable) ?: "", value) == 0;
}

static void note(const char *call, size_t bytes)
{
    int log = open(getenv("FAKE_GPU_LOG") ?: "/dev/null", O_WRONLY | O_APPEND | O_CREAT, 0666);
    dprintf(log, "%s %d %zu\n", call, current ? current->gpu : -1, bytes);
    close(log);
}

static char *memory_of(uintptr_t address)
{
    return (char *)(address ^ DEVICE_BIT); /* NOLINT(performance-no-int-to-ptr) */
}

/* NULL unless the thread's context has that much memory there. */
static struct allocation *allocation_of(uintptr_t address, size_t bytes)
{
    struct allocation *found = (struct allocation *)(memory_of(address) - PAGE);
    return current && found->gpu == current->gpu && bytes <= found->bytes ? found : NULL;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = (int)strtol(getenv("FAKE_GPUS") ?: "1", NULL, 10);
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    if (flags || (started_in && started_in != getpid()))
        return CUDA_ERROR_NOT_INITIALIZED;
    started_in = getpid();
    return is("FAKE_GPUS", "0") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_NO_DEVICE       ? "no device"
            : error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
                                                : "misuse";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    contexts[device].gpu = device;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    (void)device;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return current && !stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    void *block;
    if (!current || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (is("FAKE_GPU_FAILS", "cuMemAlloc") || posix_memalign(&block, PAGE, PAGE + bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *(struct allocation *)block = (struct allocation){current->gpu, bytes, 0};
    *address = ((uintptr_t)block + PAGE) ^ DEVICE_BIT;
    note("allocate", bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    struct allocation *allocation = allocation_of(address, 0);
    if (!allocation || allocation->registered_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    note("free", allocation->bytes);
    free(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *host, CUdeviceptr address, size_t bytes)
{
    if (!allocation_of(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(host, memory_of(address), bytes);
    note("to_host", bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr address, const void *host, size_t bytes)
{
    if (!allocation_of(address, bytes))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(memory_of(address), host, bytes);
    note("to_gpu", bytes);
    return CUDA_SUCCESS;
}

CUfileError_t cuFileDriverOpen(void)
{
    driver_open = !is("FAKE_GPU_FAILS", "cuFileDriverOpen");
    return STATUS(driver_open ? CU_FILE_SUCCESS : CU_FILE_PLATFORM_NOT_SUPPORTED);
}

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t *properties)
{
    bool has_driver = !is("FAKE_GPU_MODE", "compatibility");
    bool may_fall_back = !has_driver || is("FAKE_GPU_MODE", "either");
    properties->nvfs.dstatusflags = (unsigned)has_driver << CU_FILE_NVME_SUPPORTED;
    properties->nvfs.dcontrolflags = (unsigned)may_fall_back << CU_FILE_ALLOW_COMPAT_MODE;
    return STATUS(driver_open ? CU_FILE_SUCCESS : CU_FILE_DRIVER_NOT_INITIALIZED);
}

CUfileError_t cuFileBufRegister(const void *address, size_t bytes, int flags)
{
    struct allocation *allocation = allocation_of((uintptr_t)address, bytes);
    if (!allocation || flags || is("FAKE_GPU_FAILS", "cuFileBufRegister"))
        return STATUS(CU_FILE_INVALID_MAPPING_SIZE);
    allocation->registered_bytes = bytes;
    return STATUS(CU_FILE_SUCCESS);
}

CUfileError_t cuFileBufDeregister(const void *address)
{
    struct allocation *allocation = allocation_of((uintptr_t)address, 0);
    if (allocation)
        allocation->registered_bytes = 0;
    return STATUS(allocation ? CU_FILE_SUCCESS : CU_FILE_MEMORY_NOT_REGISTERED);
}

CUfileError_t cuFileHandleRegister(CUfileHandle_t *handle, CUfileDescr_t *description)
{
    if (description->type != CU_FILE_HANDLE_TYPE_OPAQUE_FD ||
        !(fcntl(description->handle.fd, F_GETFL) & O_DIRECT))
        return STATUS(CU_FILE_DIO_NOT_SET);
    if (is("FAKE_GPU_FAILS", "cuFileHandleRegister") || !(*handle = malloc(sizeof(int))))
        return STATUS(CU_FILE_IO_NOT_SUPPORTED);
    *(int *)*handle = description->handle.fd;
    note("register", 0);
    return STATUS(CU_FILE_SUCCESS);
}

void cuFileHandleDeregister(CUfileHandle_t handle)
{
    if (fcntl(*(int *)handle, F_GETFL) >= 0)
        note("deregister", 0);
    free(handle);
}

static ssize_t move(bool writes, CUfileHandle_t handle, const void *address, size_t bytes,
                    off_t offset, off_t within)
{
    const struct allocation *allocation = allocation_of((uintptr_t)address, bytes);
    if (!allocation)
        return -CU_FILE_CUDA_CONTEXT_MISMATCH;
    if ((size_t)within + bytes > allocation->registered_bytes)
        return -CU_FILE_INVALID_MAPPING_RANGE;
    if (is("FAKE_GPU_FAILS", writes ? "cuFileWrite" : "cuFileRead"))
        return -CU_FILE_NVFS_DRIVER_ERROR;
    char *memory = memory_of((uintptr_t)address) + within;
    ssize_t moved = writes ? pwrite(*(int *)handle, memory, bytes, offset)
                           : pread(*(int *)handle, memory, bytes, offset);
    if (moved > 0)
        note(writes ? "write" : "read", (size_t)moved);
    return moved;
}

ssize_t cuFileRead(CUfileHandle_t handle, void *address, size_t bytes, off_t offset, off_t within)
{
    return move(false, handle, address, bytes, offset, within);
}

ssize_t cuFileWrite(CUfileHandle_t handle, const void *address, size_t bytes, off_t offset,
                    off_t within)
{
    return move(true, handle, address, bytes, offset, within);
}
