/* A user's own safetensors files. As in a real load, each reader parses each header. */
#include "numbers.h"
#include "safetensors.h"
#include "source.h"
#include "storage.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

#define INDEX_MOST_BYTES (100 * MIB)

struct user_source {
    struct source source;
    const struct checkpoint *checkpoint;
};

static bool is_safetensors(void *context, const char *path, uint64_t bytes)
{
    (void)context;
    (void)bytes;
    return text_ends_with(path, SAFETENSORS_SUFFIX);
}

struct index_filter {
    size_t root_length;
    json_t *unseen; /* the index's files, as keys */
};

static bool is_indexed(void *context, const char *path, uint64_t bytes)
{
    (void)bytes;
    struct index_filter *filter = context;
    const char *name = path + filter->root_length;
    return json_object_del(filter->unseen, name + strspn(name, "/")) == 0;
}

/* A download often holds the same model twice; the index says which files are meant. */
static bool follow_index(struct listing *files, const char *root, const char *path,
                         struct fault *fault)
{
    size_t bytes;
    char *text = storage_read_file(path, INDEX_MOST_BYTES, &bytes, fault);
    if (!text)
        return false;
    json_t *index = json_loadb(text, bytes, 0, NULL), *map = json_object_get(index, "weight_map");
    free(text);
    struct index_filter filter = {strlen(root), json_object()};
    bool sound = json_object_size(map);
    for (void *at = json_object_iter(map); sound && at; at = json_object_iter_next(map, at))
        sound = json_object_set_new(filter.unseen, json_string_value(json_object_iter_value(at)),
                                    json_null()) == 0;
    if (sound)
        listing_filter(files, is_indexed, &filter);
    const char *missing = json_object_iter_key(json_object_iter(filter.unseen));
    if (!sound)
        fail_corrupt(fault, "%s is damaged: expected a weight_map from tensors to files", path);
    else if (missing)
        fail_io(fault, ENOENT, "the shard %.300s is missing, which %s lists", missing, path);
    json_decref(filter.unseen);
    json_decref(index);
    return !fault->kind;
}

bool user_model_list(struct listing *files, const struct job *job, struct fault *fault)
{
    const char *root = job->options.dataset;
    char index[PATH_MAX];
    if (!listing_scan(files, job, "ai_dataset", root, fault) ||
        !path_join(index, root, WHOLE_INDEX_NAME, fault))
        return false;
    if (storage_exists(index))
        return follow_index(files, root, index, fault);
    if (files->count > 1 || strcmp(listing_path(files, 0), root) != 0)
        listing_filter(files, is_safetensors, NULL);
    return files->count || fail_input(fault, "ai_dataset=%s holds no .safetensors file", root);
}

static bool find(struct source *source, uint64_t rank, uint64_t *cursor, struct visit *visit,
                 struct fault *fault)
{
    (void)rank;
    const struct checkpoint *checkpoint = ((struct user_source *)source)->checkpoint;
    *visit->path = '\0';
    if (*cursor == checkpoint->files.count)
        return true;
    uint64_t bytes = checkpoint->files.files[*cursor].bytes;
    text_append(visit->path, PATH_MAX, "%s", listing_path(&checkpoint->files, (*cursor)++));
    visit->image = (struct shard_image){.header_bytes = 8, .file_bytes = bytes};
    visit->partial = checkpoint->readers.tp > 1;
    return bytes >= 10 ||
           fail_corrupt(fault, "%s is too short to be a safetensors file", visit->path);
}

/* The matrices whose input is divided, and those of GPT-2 that are stored transposed. */
static bool splits_by_column(const char *name)
{
    static const char *const endings[] = {
        "o_proj.weight", "down_proj.weight",     ".wo.weight",    ".w2.weight",
        ".dense.weight", "dense_4h_to_h.weight", "c_attn.weight", "c_fc.weight",
    };
    for (size_t index = 0; index < COUNT_OF(endings); index++) {
        if (text_ends_with(name, endings[index]))
            return true;
    }
    return false;
}

struct slicing {
    struct spans *spans;
    uint64_t part, parts;
};

static void want_slice(void *context, const struct stored_tensor *tensor)
{
    const struct slicing *slicing = context;
    struct span span = span_whole(tensor->offset, tensor->offset + tensor->bytes);
    if (tensor->dimensions == 2 && tensor->bytes &&
        tensor->bytes % (tensor->rows * tensor->columns) == 0) {
        bool by_column = splits_by_column(tensor->name);
        uint64_t count = by_column ? tensor->columns : tensor->rows;
        span.period = by_column ? tensor->bytes / tensor->rows : tensor->bytes;
        uint64_t from = share_start(count, slicing->part, slicing->parts) * (span.period / count);
        uint64_t to = share_start(count, slicing->part + 1, slicing->parts) * (span.period / count);
        span.run = to - from;
        span.phase = span.period - (span.start + from) % span.period;
    }
    spans_add(slicing->spans, span);
}

static bool take_header(struct source *source, uint64_t rank, struct visit *visit,
                        const uint8_t *header, struct fault *fault)
{
    struct shard_image *image = &visit->image;
    if (!safetensors_data_start(header, image->file_bytes, visit->path, &image->data_at, fault))
        return false;
    if (image->header_bytes < image->data_at) {
        image->header_bytes = image->data_at;
        return true;
    }
    uint64_t parts = ((struct user_source *)source)->checkpoint->readers.tp;
    return safetensors_read_header(header, image->data_at, image->file_bytes, visit->path,
                                   want_slice,
                                   &(struct slicing){&visit->spans, rank % parts, parts}, fault);
}

static void destroy(struct source *source)
{
    free(source);
}

struct source *user_source_create(const struct job *job, struct fault *fault)
{
    struct user_source *source = malloc(sizeof *source);
    if (!source) {
        fail_memory(fault);
        return NULL;
    }
    *source = (struct user_source){{find, take_header, destroy, 0}, job->workload};
    return &source->source;
}
