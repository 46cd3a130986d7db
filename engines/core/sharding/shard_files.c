/*
 * Shards as safetensors files:
 *
 *   0      u64   the header's length, which ends it on a multiple of 4,096
 *   8      JSON  {"__metadata__": {...}, "<name>": {"dtype", "shape", "data_offsets"}, ...}, spaces
 *   then         the tensors' bytes, with no gap
 *
 * A name says which part of which tensor it is: "momentum.lm_head.weight[0:512,0:4096][10:99]" is
 * elements 10 to 98 of that rectangle, and "@3" marks tensor rank 3's copy of an undivided tensor.
 *
 * In the shared file each rank writes its own stretch of the header, and its own stretch of data,
 * which a padding tensor ends on a multiple of 4,096. No two ranks ever write to one block.
 */
#include "shard_files.h"
#include "little_endian.h"
#include "numbers.h"
#include "random.h"
#include "safetensors.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

struct entry_writer {
    const struct sharding *sharding;
    FILE *text;
    uint64_t data_at;
    const char *file, *separator; /* for an index */
};

void shard_name(const struct sharding *sharding, const struct state_shard *shard,
                char name[SHARD_NAME_ROOM])
{
    bool last = shard->file + 1 == sharding_files_per_rank(sharding);
    *name = '\0';
    if (sharding->published)
        text_append(name, SHARD_NAME_ROOM, "model-%09" PRIu64, shard->file);
    else if (sharding->layout == LAYOUT_SHARED)
        text_append(name, SHARD_NAME_ROOM, "shared");
    else if (sharding->layout == LAYOUT_LAYER && !last)
        text_append(name, SHARD_NAME_ROOM, "layer-%03" PRIu64 "-%05" PRIu64, shard->file,
                    shard->rank);
    else
        text_append(name, SHARD_NAME_ROOM, "%s-%05" PRIu64, last ? "optimizer" : "model",
                    shard->rank);
    text_append(name, SHARD_NAME_ROOM, SAFETENSORS_SUFFIX);
}

static bool is_whole_rectangle(const struct piece *piece)
{
    return piece->end - piece->first == piece->rows * piece->columns;
}

static void print_name(FILE *text, const struct sharding *sharding, const struct piece *piece)
{
    static const char *const prefixes[] = {"", "gradient.", "master.", "momentum.", "variance."};
    char name[MODEL_NAME_ROOM];
    model_tensor_name(&sharding->model, &piece->tensor, name);
    fprintf(text, "\"%s%s", prefixes[piece->state], name);
    if (sharding->tp > 1 && piece->tensor.split == SPLIT_NONE)
        fprintf(text, "@%" PRIu64, piece->tensor_rank);
    if ((sharding->tp > 1 && piece->tensor.split != SPLIT_NONE) || !is_whole_rectangle(piece))
        fprintf(text, "[%" PRIu64 ":%" PRIu64 ",%" PRIu64 ":%" PRIu64 "]", piece->row,
                piece->row + piece->rows, piece->column, piece->column + piece->columns);
    if (!is_whole_rectangle(piece))
        fprintf(text, "[%" PRIu64 ":%" PRIu64 "]", piece->first, piece->end);
    fputc('"', text);
}

/* In the shared file, an entry's length must not depend on what the ranks before it hold. */
static void print_offsets(const struct entry_writer *writer, uint64_t offset, uint64_t bytes)
{
    int width = writer->sharding->layout == LAYOUT_SHARED ? 19 : 0;
    fprintf(writer->text, "],\"data_offsets\":[%*" PRIu64 ",%*" PRIu64 "]}", width,
            writer->data_at + offset, width, writer->data_at + offset + bytes);
}

static void print_entries(void *context, const struct holding *holding)
{
    static const char *const dtypes[] = {"F32", "BF16", "F16", "F8_E4M3", "I8"};
    const struct entry_writer *writer = context;
    const struct sharding *sharding = writer->sharding;
    for (size_t index = 0; index < holding->count; index++) {
        const struct piece *piece = &holding->pieces[index];
        fputc(',', writer->text);
        print_name(writer->text, sharding, piece);
        fprintf(writer->text, ":{\"dtype\":\"%s\",\"shape\":[",
                sharding->opaque_bytes ? "U8" : dtypes[sharding_type(sharding, piece->state)]);
        if (is_whole_rectangle(piece) && piece->tensor.columns > 1)
            fprintf(writer->text, "%" PRIu64 ",%" PRIu64, piece->rows, piece->columns);
        else
            fprintf(writer->text, "%" PRIu64, piece->end - piece->first);
        print_offsets(writer, piece->offset, piece->bytes);
    }
}

/* Fills in the header, but for its length field, and the two sizes. */
static bool print_header(const struct sharding *sharding, const struct state_shard *shard,
                         uint64_t checkpoint, uint64_t data_at, struct shard_image *image)
{
    bool shared = sharding->layout == LAYOUT_SHARED;
    size_t bytes;
    FILE *text = open_memstream(&image->header, &bytes);
    if (!text)
        return false;
    struct entry_writer writer = {sharding, text, data_at, NULL, NULL};
    if (!shared || shard->rank == sharding->shared_first)
        fprintf(text,
                "%8s{\"__metadata__\":{\"format\":\"pt\",\"checkpoint\":\"%09" PRIu64
                "\",\"rank\":\"%" PRIu64 "\"}",
                "", checkpoint, shard->rank);
    image->data_bytes = shard_walk(sharding, shard, print_entries, &writer);
    uint64_t padding = align_up(image->data_bytes, SHARD_ALIGNMENT) - image->data_bytes;
    if (shared && padding) {
        fprintf(text, ",\"padding@%" PRIu64 "\":{\"dtype\":\"U8\",\"shape\":[%" PRIu64, shard->rank,
                padding);
        print_offsets(&writer, image->data_bytes, padding);
        image->data_bytes += padding;
    }
    if (!shared || shard->rank + 1 == sharding->shared_first + sharding->shared_ranks)
        fputc('}', text);
    uint64_t used = (uint64_t)ftell(text);
    image->header_bytes = align_up(used, SHARD_ALIGNMENT);
    fprintf(text, "%*s", (int)(image->header_bytes - used), "");
    bool printed = !ferror(text);
    printed &= fclose(text) == 0;
    if (!printed || !used) {
        free(image->header);
        image->header = NULL;
    }
    return printed;
}

bool shard_render(const struct sharding *sharding, const struct state_shard *shard,
                  uint64_t checkpoint, struct shard_image *image, struct fault *fault)
{
    *image =
        (struct shard_image){.stream = random_at(random_at(checkpoint, shard->rank), shard->file)};
    bool shared = sharding->layout == LAYOUT_SHARED;
    if (!shared && !shard_walk(sharding, shard, NULL, NULL))
        return true;
    struct shared_place place = {0};
    if (shared)
        place = sharding->places[shard->rank - sharding->shared_first];
    if (!print_header(sharding, shard, checkpoint, place.data_at, image))
        return fail_memory(fault);
    struct shared_place end = shared
                                  ? sharding->places[sharding->shared_ranks]
                                  : (struct shared_place){image->header_bytes, image->data_bytes};
    image->header_at = place.header_at;
    image->data_at = end.header_at + place.data_at;
    image->file_bytes = end.header_at + end.data_at;
    if (image->header && !place.header_at)
        store_little((uint8_t *)image->header, end.header_at - 8, 8);
    return true;
}

bool shard_place_ranks(struct sharding *sharding, struct fault *fault)
{
    struct shared_place *places = calloc(sharding->shared_ranks + 1, sizeof *places);
    if (!(sharding->places = places))
        return fail_memory(fault);
    for (uint64_t index = 0; index < sharding->shared_ranks; index++) {
        struct shard_image image;
        if (!print_header(sharding, &(struct state_shard){.rank = sharding->shared_first + index},
                          0, 0, &image))
            return fail_memory(fault);
        free(image.header);
        places[index + 1] = (struct shared_place){places[index].header_at + image.header_bytes,
                                                  places[index].data_at + image.data_bytes};
        if (places[index + 1].header_at > SAFETENSORS_HEADER_MOST)
            return fail_input(fault,
                              "ai_checkpoint_layout=shared: the header of %" PRIu64
                              " ranks would pass safetensors' limit of 100 MB",
                              sharding->shared_ranks);
    }
    return true;
}

static void print_mappings(void *context, const struct holding *holding)
{
    struct entry_writer *writer = context;
    for (size_t index = 0; index < holding->count; index++) {
        fputs(writer->separator, writer->text);
        print_name(writer->text, writer->sharding, &holding->pieces[index]);
        fprintf(writer->text, ": \"%s\"", writer->file);
        writer->separator = ",\n";
    }
}

char *sharding_index(const struct sharding *sharding, uint64_t first_rank, uint64_t ranks,
                     bool incremental, struct fault *fault)
{
    char *index = NULL, file[SHARD_NAME_ROOM];
    size_t length;
    FILE *text = open_memstream(&index, &length);
    if (!text) {
        fail_memory(fault);
        return NULL;
    }
    struct entry_writer writer = {sharding, text, 0, file, "\n"};
    uint64_t bytes = 0;
    fputs("{\"weight_map\": {", text);
    for (struct state_shard shard = {first_rank, 0, incremental}; shard.rank < first_rank + ranks;
         shard.rank++) {
        for (shard.file = 0; shard.file < sharding_files_per_rank(sharding); shard.file++) {
            shard_name(sharding, &shard, file);
            bytes += shard_walk(sharding, &shard, print_mappings, &writer);
        }
    }
    fprintf(text, "},\n\"metadata\": {\"total_size\": %" PRIu64 "}}\n", bytes);
    bool printed = !ferror(text);
    if (fclose(text) == 0 && printed)
        return index;
    free(index);
    fail_memory(fault);
    return NULL;
}
