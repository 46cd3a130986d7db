/*
 * A user's DiskANN index: <prefix>_disk.index, and the files that DiskANN loads beside it. These
 * are blocks of u32 rows, u32 columns and the values.
 *
 *   <prefix>_pq_compressed.bin          a code for each node
 *   <prefix>_pq_pivots.bin              4 u64 offsets; at the first three lie 256 f32 centroids,
 *                                       the f32 mean, and the u32 bounds of the chunks
 *   <prefix>_disk.index_medoids.bin     optional: several entry nodes,
 *   <prefix>_disk.index_centroids.bin   with the f32 vector that stands for each
 */
#include "graph.h"

#include "little_endian.h"
#include "numbers.h"
#include "storage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMPANION_ROOM = PATH_MAX + 64 };

static const char *companion(const struct graph *graph, const char *suffix,
                             char path[COMPANION_ROOM])
{
    const char *index = graph->index.file.path;
    snprintf(path, COMPANION_ROOM, "%.*s%s", (int)(strlen(index) - strlen(DISKANN_SUFFIX)), index,
             suffix);
    return path;
}

static bool has_companion(const struct graph *graph, const char *suffix)
{
    char path[COMPANION_ROOM];
    return storage_exists(companion(graph, suffix, path));
}

struct loaded {
    char path[COMPANION_ROOM];
    char *bytes;
    size_t length;
};

static bool load(struct loaded *file, const struct graph *graph, const struct job *job,
                 const char *suffix, struct fault *fault)
{
    if (!storage_exists(companion(graph, suffix, file->path)))
        return fail_input(fault, "%s is missing: a search of %s needs it", file->path,
                          graph->index.file.path);
    job_progress(job, "loading %s", file->path);
    file->bytes = storage_read_file(file->path, job->memory_bytes, &file->length, fault);
    return file->bytes;
}

/* The block at `offset`, which must have these rows and columns, where they are not 0. */
static bool block_at(struct vector_rows *rows, const struct loaded *file, uint64_t offset,
                     unsigned width, uint64_t count, uint64_t columns, struct fault *fault)
{
    offset = smaller(offset, file->length);
    if (!rows_of_block(rows, file->path, (const uint8_t *)file->bytes + offset,
                       file->length - offset, width, fault))
        return false;
    return ((!count || rows->count == count) && (!columns || rows->columns == columns)) ||
           fail_corrupt(fault,
                        "%s does not fit its index: the block at offset %" PRIu64 " is %" PRIu64
                        " x %" PRIu64 ", expected %" PRIu64 " x %" PRIu64,
                        file->path, offset, rows->count, rows->columns, count ? count : rows->count,
                        columns ? columns : rows->columns);
}

static bool load_codes(struct graph *graph, const struct job *job, struct fault *fault)
{
    struct loaded file = {0};
    struct vector_rows codes;
    bool loaded = load(&file, graph, job, "_pq_compressed.bin", fault);
    graph->user.code_bytes = file.bytes;
    if (!loaded || !block_at(&codes, &file, 0, 1, graph->index.options.vectors, 0, fault))
        return false;
    if (codes.columns > PQ_CHUNKS_MOST)
        return fail_corrupt(fault, "%s has codes of %" PRIu64 " bytes, expected at most %d",
                            file.path, codes.columns, PQ_CHUNKS_MOST);
    graph->user.codes = codes.first;
    graph->user.book.chunks = (unsigned)codes.columns;
    return true;
}

static bool take_pivots(struct graph *graph, const struct loaded *file, struct fault *fault)
{
    struct codebook *book = &graph->user.book;
    uint64_t dimensions = graph->index.options.dimensions;
    struct vector_rows offsets, centroids, mean, bounds;
    if (!block_at(&offsets, file, 0, 8, 4, 1, fault) ||
        !block_at(&centroids, file, load_little(offsets.first, 8), 4, PQ_CENTROIDS, dimensions,
                  fault) ||
        !block_at(&mean, file, load_little(offsets.first + 8, 8), 4, dimensions, 1, fault) ||
        !block_at(&bounds, file, load_little(offsets.first + 16, 8), 4, book->chunks + 1, 1, fault))
        return false;
    memcpy(book->bounds, bounds.first, bounds.count * sizeof *book->bounds);
    bool rising = book->bounds[0] == 0 && book->bounds[book->chunks] == dimensions;
    for (unsigned chunk = 0; chunk < book->chunks; chunk++)
        rising &= book->bounds[chunk] <= book->bounds[chunk + 1];
    if (!rising)
        return fail_corrupt(fault, "%s: the chunks' bounds do not rise from 0 to %" PRIu64,
                            file->path, dimensions);
    book->centroids = malloc(dimensions * PQ_CENTROIDS * sizeof(float));
    graph->user.mean = malloc(dimensions * sizeof(float));
    if (!book->centroids || !graph->user.mean)
        return fail_memory(fault);
    memcpy(graph->user.mean, mean.first, dimensions * sizeof(float));
    codebook_take(book, 0, dimensions, centroids.first);
    return true;
}

static bool take_entries(struct graph *graph, const struct loaded *file, struct fault *fault)
{
    struct vector_rows entries;
    if (!block_at(&entries, file, 0, 4, 0, 1, fault))
        return false;
    free(graph->entries);
    if (!(graph->entries = malloc(entries.count * sizeof *graph->entries)))
        return fail_memory(fault);
    graph->entry_count = (uint32_t)entries.count;
    memcpy(graph->entries, entries.first, entries.count * sizeof *graph->entries);
    for (uint32_t entry = 0; entry < graph->entry_count; entry++) {
        if (graph->entries[entry] >= graph->index.options.vectors)
            return fail_corrupt(fault, "%s names the node %" PRIu32 ", which does not exist",
                                file->path, graph->entries[entry]);
    }
    return true;
}

static bool load_entry_vectors(struct graph *graph, const struct job *job, struct fault *fault)
{
    struct loaded file = {0};
    bool loaded = load(&file, graph, job, DISKANN_SUFFIX "_centroids.bin", fault);
    graph->user.entry_vector_bytes = file.bytes;
    return loaded && block_at(&graph->user.entry_vectors, &file, 0, 4, graph->entry_count,
                              graph->index.options.dimensions, fault);
}

static bool prepare(struct index *index, const struct job *job, struct fault *fault)
{
    static const char medoids[] = DISKANN_SUFFIX "_medoids.bin";
    struct graph *graph = (struct graph *)index;
    struct loaded pivots = {0}, entries = {0};
    bool loaded =
        load_codes(graph, job, fault) && load(&pivots, graph, job, "_pq_pivots.bin", fault) &&
        take_pivots(graph, &pivots, fault) &&
        (!has_companion(graph, medoids) ||
         (load(&entries, graph, job, medoids, fault) && take_entries(graph, &entries, fault))) &&
        (graph->entry_count == 1 || load_entry_vectors(graph, job, fault));
    free(pivots.bytes);
    free(entries.bytes);
    return loaded && node_cache_fill(graph, job, fault);
}

static bool refuse_variants(const struct graph *graph, struct fault *fault)
{
    static const struct {
        const char *suffix, *what;
    } variants[] = {
        {DISKANN_SUFFIX "_pq_pivots.bin", "PQ codes in place of vectors on disk"},
        {"_pq_pivots.bin_rotation_matrix.bin", "rotated (OPQ) codes"},
        {DISKANN_SUFFIX "_labels.txt", "filters"},
    };
    for (size_t variant = 0; variant < COUNT_OF(variants); variant++) {
        if (has_companion(graph, variants[variant].suffix))
            return fail_input(fault, "%s was built with %s, which this engine does not search",
                              graph->index.file.path, variants[variant].what);
    }
    return true;
}

static bool read_header(struct graph *graph, struct fault *fault)
{
    struct index_options *options = &graph->index.options;
    const char *path = graph->index.file.path;
    uint8_t header[GRAPH_HEADER_BYTES];
    if (!storage_read_range(path, 0, header, sizeof header, fault))
        return false;
    uint64_t fields = load_little(header, 4), entry = load_little(header + 24, 8);
    uint64_t node_bytes = load_little(header + 32, 8), per_sector = load_little(header + 40, 8);
    options->vectors = load_little(header + 8, 8);
    options->dimensions = load_little(header + 16, 8);
    if (fields < 5 || load_little(header + 4, 4) != 1 || options->vectors > UINT32_MAX ||
        !options->dimensions || options->dimensions > DIMENSIONS_MOST || !node_bytes ||
        per_sector != SECTOR_BYTES / node_bytes)
        return fail_corrupt(fault, "%s does not start with the header of a DiskANN index", path);
    if (entry >= options->vectors)
        return fail_corrupt(fault, "%s: the entry node %" PRIu64 " is not among its %" PRIu64, path,
                            entry, options->vectors);
    graph->entries[0] = (uint32_t)entry;
    uint64_t fixed_bytes = options->dimensions * element_bytes(options->element) + 4;
    options->degree = (node_bytes - smaller(node_bytes, fixed_bytes)) / 4;
    if (!options->degree || options->degree > DEGREE_MOST || (node_bytes - fixed_bytes) % 4)
        return fail_input(fault,
                          "%s: nodes of %" PRIu64 " bytes do not hold %" PRIu64 " %u-byte values "
                          "and 1 to %d neighbours: check ai_element",
                          path, node_bytes, options->dimensions, element_bytes(options->element),
                          DEGREE_MOST);
    return true;
}

struct index *diskann_open(const struct index_options *options, const char *path,
                           const struct queries *queries, struct fault *fault)
{
    struct graph *graph = graph_create(options, fault);
    if (!graph)
        return NULL;
    struct index *index = &graph->index;
    snprintf(index->file.path, sizeof index->file.path, "%s", path);
    index->queries = queries;
    index->prepare = prepare;
    graph->user.normalises = has_companion(graph, DISKANN_SUFFIX "_max_base_norm.bin");
    bool readable = refuse_variants(graph, fault) && read_header(graph, fault);
    if (readable)
        graph_measure(graph);
    return index_if_made(
        index,
        readable && graph_check_length(graph, fault) &&
            queries_fit(queries, path, index->options.dimensions - graph->user.normalises, fault));
}
