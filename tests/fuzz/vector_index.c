/*
 * Opens and searches a user's index. Random bytes would never pass the first header, so the input
 * is a list of edits to a small sound set of files.
 */
#include "little_endian.h"
#include "numbers.h"
#include "vector/graph.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VECTORS = 40, DIMENSIONS = 4, CHUNKS = 2, LISTS = 4, FILE_ROOM = 8192, READS_MOST = 2000 };
enum { GRAPH, CODES, PIVOTS, MEDOIDS, CENTROIDS, FLAT, PQ, DATA, QUERIES, TRUTH, FILES };

static const char *const names[FILES] = {"a_disk.index",
                                         "a_pq_compressed.bin",
                                         "a_pq_pivots.bin",
                                         "a_disk.index_medoids.bin",
                                         "a_disk.index_centroids.bin",
                                         "flat.index",
                                         "pq.index",
                                         "data",
                                         "q.fvecs",
                                         "t.ibin"};

struct file {
    uint8_t bytes[FILE_ROOM];
    size_t length;
};

#define PUT(file, width, ...)                                                                      \
    put(file, width, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void put(struct file *file, size_t width, const uint64_t *values, size_t count)
{
    for (size_t at = 0; at < count; at++, file->length += width)
        store_little(file->bytes + file->length, values[at], width);
}

static void put_floats(struct file *file, size_t count)
{
    for (size_t at = 0; at < count; at++)
        PUT(file, 4, 0x3f800000 + file->length * 7919 % 0x800000);
}

static void put_tag(struct file *file, const char *tag)
{
    PUT(file, 4, load_little((const uint8_t *)tag, 4));
}

static void make_diskann(struct file *files)
{
    PUT(&files[GRAPH], 4, 9, 1);
    PUT(&files[GRAPH], 8, VECTORS, DIMENSIONS, 0, 32, SECTOR_BYTES / 32);
    files[GRAPH].length = SECTOR_BYTES;
    PUT(&files[CODES], 4, VECTORS, CHUNKS);
    for (uint64_t id = 0; id < VECTORS; id++) {
        put_floats(&files[GRAPH], DIMENSIONS);
        PUT(&files[GRAPH], 4, 3, (id + 1) % VECTORS, id * 7 % VECTORS, id / 2);
        PUT(&files[CODES], 1, id, 3 * id);
    }
    files[GRAPH].length = 2 * SECTOR_BYTES;
    struct file *pivots = &files[PIVOTS];
    PUT(pivots, 4, 4, 1);
    PUT(pivots, 8, 84, 60, 40, 0);
    PUT(pivots, 4, CHUNKS + 1, 1, 0, 2, DIMENSIONS, DIMENSIONS, 1, 0, 0, 0, 0, PQ_CENTROIDS,
        DIMENSIONS);
    put_floats(pivots, PQ_CENTROIDS * DIMENSIONS);
    PUT(&files[MEDOIDS], 4, 2, 1, 5, 20);
    PUT(&files[CENTROIDS], 4, 2, DIMENSIONS);
    put_floats(&files[CENTROIDS], 2 * DIMENSIONS);
}

static void put_faiss_header(struct file *file, const char *tag)
{
    put_tag(file, tag);
    PUT(file, 4, DIMENSIONS);
    file->length += 25;
    PUT(file, 4, 1);
}

static void make_faiss(struct file *file, bool quantized)
{
    uint64_t code_bytes = quantized ? CHUNKS : 4 * DIMENSIONS;
    put_faiss_header(file, quantized ? "IwPQ" : "IwFl");
    PUT(file, 8, LISTS, 2);
    put_faiss_header(file, "IxF2");
    PUT(file, 8, LISTS * DIMENSIONS);
    put_floats(file, LISTS * DIMENSIONS);
    file->length += 9;
    if (quantized) {
        PUT(file, 1, 1);
        PUT(file, 8, code_bytes, DIMENSIONS, CHUNKS, 8, PQ_CENTROIDS * DIMENSIONS);
        put_floats(file, PQ_CENTROIDS * DIMENSIONS);
    }
    put_tag(file, "ilod");
    PUT(file, 8, LISTS, code_bytes, LISTS, 10, 10, 0, 0, 0, UINT64_MAX, 9, 16, 241, 21, 21, 700, 0,
        4);
    put_tag(file, names[DATA]);
}

static void make_files(struct file *files)
{
    make_diskann(files);
    make_faiss(&files[FLAT], false);
    make_faiss(&files[PQ], true);
    put_floats(&files[DATA], 400);
    PUT(&files[TRUTH], 4, 2, 3, 1, 2, 3, 4, 5, 6);
    for (int query = 0; query < 2; query++) {
        PUT(&files[QUERIES], 4, DIMENSIONS);
        put_floats(&files[QUERIES], DIMENSIONS);
    }
}

/* An edit is a file, a place and a byte. Places near either end, where the fields are, come first.
 */
static void edit(struct file *files, const uint8_t *input)
{
    struct file *file = &files[input[0] % FILES];
    unsigned how = input[0] / FILES % 5;
    size_t place = how == 0   ? input[1]
                   : how == 1 ? file->length - input[1]
                              : load_little(input + 1, 2);
    if (how == 2)
        place = SECTOR_BYTES + input[1];
    if (how == 3)
        file->length = place % FILE_ROOM;
    else
        file->bytes[place % FILE_ROOM] = input[3];
}

static void search_all(const struct index *index, const struct job *job, struct fault *fault)
{
    struct search *search = index->create_search(index, job);
    int handle = open(index->file.path, O_RDONLY);
    for (uint64_t query = 0; !fault->kind && query < smaller(4, index->queries->vectors.count);
         query++) {
        unsigned reads = 0;
        for (search->begin(search, query); !search->done && !fault->kind;) {
            struct op op = {0};
            if (!search->plan(search, &op) || reads++ > READS_MOST * index->options.probes)
                abort();
            op.buffer = malloc(op.length);
            if (pread(handle, op.buffer, op.length, (off_t)op.offset) < (ssize_t)op.needed)
                abort();
            search->take(search, &op, fault);
            free(op.buffer);
        }
        queries_recalled(index->queries, query, search->found.room, search->found.labels,
                         search->found.count);
    }
    close(handle);
    search->destroy(search);
}

static bool is_interrupted(void *context)
{
    (void)context;
    return false;
}

static bool is_searched(const char *path, bool is_graph, const struct queries *queries)
{
    struct job job = {.alignment = 1,
                      .memory_bytes = 64 * MIB,
                      .transport = TRANSPORT_SYNC,
                      .fio.request_bytes = 100,
                      .host.interrupted = is_interrupted};
    struct index_options options = {
        .top_k = 3, .search_list = 6, .beam_width = 2, .probes = is_graph};
    struct fault fault = {0};
    struct index *index = is_graph ? diskann_open(&options, path, queries, &fault)
                                   : faiss_open(&options, path, queries, &job, &fault);
    if (index && index->prepare(index, &job, &fault))
        search_all(index, &job, &fault);
    if (index)
        index->destroy(index);
    return !fault.kind;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t length)
{
    struct file *files = calloc(FILES, sizeof *files);
    make_files(files);
    for (size_t at = 0; at + 4 <= length; at += 4)
        edit(files, input + at);
    char folder[] = "/dev/shm/fio-ai-fuzz-XXXXXX", paths[FILES][80];
    if (!mkdtemp(folder))
        abort();
    for (int file = 0; file < FILES; file++) {
        snprintf(paths[file], sizeof paths[file], "%s/%s", folder, names[file]);
        int handle = creat(paths[file], 0600);
        if (write(handle, files[file].bytes, files[file].length) < 0 || close(handle))
            abort();
    }
    struct queries queries = {0};
    struct fault fault = {0};
    int searched = 0;
    if (queries_load(&queries, paths[QUERIES], ELEMENT_FLOAT32, MIB, &fault) &&
        queries_load_truth(&queries, paths[TRUTH], 3, MIB, &fault))
        searched = is_searched(paths[GRAPH], true, &queries) +
                   is_searched(paths[FLAT], false, &queries) +
                   is_searched(paths[PQ], false, &queries);
    if (length < 4 && searched != 3)
        abort();
    queries_release(&queries);
    for (int file = 0; file < FILES; file++)
        unlink(paths[file]);
    rmdir(folder);
    free(files);
    return 0;
}
