/* A model as it is published for download: whole tensors, a file per layer, and an index. */
#include "checkpoint.h"
#include "numbers.h"
#include "safetensors.h"

#include <stdlib.h>
#include <string.h>

struct publication {
    const struct sharding *sharding;
    uint64_t *file_bytes;
    char *index;
};

static uint64_t shard_bytes(const void *source, uint64_t file)
{
    return ((const struct publication *)source)->file_bytes[file];
}

static bool render_shard(const void *source, struct rendering *rendering, struct fault *fault)
{
    const struct publication *publication = source;
    struct shard_image image;
    if (!shard_render(publication->sharding, &(struct state_shard){.file = rendering->file}, 0,
                      &image, fault))
        return false;
    content_fill(rendering->content, image.stream, rendering->offset, rendering->buffer,
                 rendering->length);
    rendering_put(rendering, 0, image.header, image.header_bytes);
    free(image.header);
    return true;
}

static uint64_t index_bytes(const void *source, uint64_t file)
{
    (void)file;
    return strlen(((const struct publication *)source)->index);
}

static bool render_index(const void *source, struct rendering *rendering, struct fault *fault)
{
    (void)fault;
    const struct publication *publication = source;
    memcpy(rendering->buffer, publication->index + rendering->offset, rendering->length);
    return true;
}

static bool lay_out(struct publication *publication, struct checkpoint *checkpoint, struct job *job,
                    struct fault *fault)
{
    const struct sharding *sharding = publication->sharding;
    uint64_t files = sharding_blocks(sharding);
    for (uint64_t file = 0; file < files; file++) {
        struct shard_image image;
        if (!shard_render(sharding, &(struct state_shard){.file = file}, 0, &image, fault))
            return false;
        free(image.header);
        publication->file_bytes[file] = image.file_bytes;
    }
    struct file_family families[] = {
        {"shards",
         {.stem = "model-", .suffix = SAFETENSORS_SUFFIX},
         files,
         sharding_total_bytes(sharding) / larger(1, files),
         true,
         publication,
         shard_bytes,
         .render = render_shard},
        {"index",
         {.stem = WHOLE_INDEX_NAME, .suffix = "", .unnumbered = true},
         1,
         index_bytes(publication, 0),
         false,
         publication,
         index_bytes,
         .render = render_index},
    };
    return layout_dataset(job, sharding_to_json(sharding), families, COUNT_OF(families),
                          &checkpoint->published, fault);
}

bool published_model_lay_out(struct checkpoint *checkpoint, struct job *job, struct fault *fault)
{
    const struct sharding *sharding = &checkpoint->saving.sharding;
    struct publication publication = {sharding, calloc(sharding_blocks(sharding), sizeof(uint64_t)),
                                      sharding_index(sharding, 0, 1, false, fault)};
    bool whole = publication.index && (publication.file_bytes || fail_memory(fault)) &&
                 lay_out(&publication, checkpoint, job, fault);
    free(publication.file_bytes);
    free(publication.index);
    return whole;
}
