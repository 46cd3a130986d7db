#include "raw_data.h"

#include "numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct file_names raw_log_names(uint64_t streams)
{
    return (struct file_names){"logs", "segment_", ".log", (unsigned)streams, streams > 1, false};
}

struct file_names raw_object_names(void)
{
    return (struct file_names){.folder = "objects", .stem = "object_", .suffix = ".bin"};
}

static json_t *describe_family(const struct raw_family *family)
{
    return json_pack("{s:I, s:I, s:I}", "files", (json_int_t)family->files, "file_bytes",
                     (json_int_t)family->file_bytes, "first_stream",
                     (json_int_t)family->first_stream);
}

json_t *raw_data_contents(const struct raw_family families[RAW_FAMILIES],
                          const struct content *content)
{
    char nonce[17];
    snprintf(nonce, sizeof nonce, "%016" PRIx64, content->seed);
    return json_pack("{s:s, s:s, s:i, s:i, s:i, s:o, s:o}", "kind", "raw data", "nonce", nonce,
                     "compress_percent", content->compress_percent, "dedupe_percent",
                     content->dedupe_percent, "streams", families[0].names.fanout, "logs",
                     describe_family(&families[0]), "objects", describe_family(&families[1]));
}

static bool adopt_family(struct raw_family *family, json_t *described, struct file_names names)
{
    json_int_t files, bytes, stream;
    if (json_unpack(described, "{s:I, s:I, s:I}", "files", &files, "file_bytes", &bytes,
                    "first_stream", &stream))
        return false;
    *family = (struct raw_family){names, (uint64_t)files, (uint64_t)bytes, (uint64_t)stream};
    return files >= 0 && bytes > 0 && multiply_capped(family->files, family->file_bytes) >> 61 == 0;
}

bool raw_data_adopt(struct raw_data *raw, json_t *contents, struct fault *fault)
{
    const char *nonce;
    int compress, dedupe, streams;
    json_t *logs, *objects;
    if (json_unpack(contents, "{s:s, s:i, s:i, s:i, s:o, s:o}", "nonce", &nonce, "compress_percent",
                    &compress, "dedupe_percent", &dedupe, "streams", &streams, "logs", &logs,
                    "objects", &objects) ||
        compress < 0 || compress > 100 || streams < 0 ||
        !adopt_family(&raw->families[0], logs, raw_log_names((uint64_t)streams)) ||
        !adopt_family(&raw->families[1], objects, raw_object_names()))
        return fail_corrupt(fault, "the manifest of %s is damaged", raw->dataset.folder);
    raw->compress_percent = (unsigned)compress;
    raw->dataset.content =
        (struct content){strtoull(nonce, NULL, 16), (unsigned)compress, (unsigned)dedupe};
    return true;
}

bool raw_data_cut(struct raw_data *raw, uint64_t sample_bytes, struct fault *fault)
{
    const struct listing *listing = &raw->listing;
    raw->sample_bytes = sample_bytes;
    raw->bytes = listing->bytes;
    for (const struct raw_family *family = raw->families; family < raw->families + RAW_FAMILIES;
         family++) {
        raw->samples += family->files * divide_up(family->file_bytes, sample_bytes);
        raw->bytes += raw_family_bytes(family);
    }
    if (listing->count && !(raw->first_samples = calloc(listing->count, sizeof(uint64_t))))
        return fail_memory(fault);
    for (uint64_t file = 0; file < listing->count; file++) {
        raw->first_samples[file] = raw->samples;
        raw->samples += divide_up(listing->files[file].bytes, sample_bytes);
    }
    return true;
}

static uint64_t file_size(const void *source, uint64_t file)
{
    (void)file;
    return ((const struct raw_data *)source)->families[0].file_bytes;
}

/* The workload's own compressibility takes the place of the one that layout knows. */
static bool render(const void *source, struct rendering *rendering, struct fault *fault)
{
    (void)fault;
    const struct raw_data *raw = source;
    struct content content = *rendering->content;
    content.compress_percent = raw->compress_percent;
    content_fill(&content, rendering->file, rendering->offset, rendering->buffer,
                 rendering->length);
    return true;
}

bool raw_data_lay_out(struct raw_data *raw, struct job *job, struct fault *fault)
{
    const struct raw_family *own = &raw->families[0];
    struct file_family family = {
        .name = own->names.folder,
        .names = own->names,
        .files = own->files,
        .mean_bytes = own->file_bytes,
        .divisible = true,
        .source = raw,
        .size = file_size,
        .render = render,
    };
    json_t *shape = json_pack("{s:I, s:i}", "file_bytes", (json_int_t)own->file_bytes,
                              "compressibility", raw->compress_percent);
    bool whole = layout_dataset(job, shape, &family, 1, &raw->dataset, fault);
    raw->dataset.content.compress_percent = raw->compress_percent;
    return whole;
}

static struct raw_range locate_listed(const struct raw_data *raw, uint64_t sample)
{
    uint64_t file = listing_file_of(&raw->listing, raw->first_samples, sample);
    return (struct raw_range){listing_path(&raw->listing, file), 0, raw->listing.files[file].bytes,
                              (sample - raw->first_samples[file]) * raw->sample_bytes};
}

struct raw_range raw_data_locate(const struct raw_data *raw, uint64_t sample, char *room)
{
    if (raw->first_samples)
        return locate_listed(raw, sample);
    const struct raw_family *family = raw->families;
    uint64_t in_first = family->files * divide_up(family->file_bytes, raw->sample_bytes);
    if (sample >= in_first) {
        sample -= in_first;
        family++;
    }
    uint64_t per_file = divide_up(family->file_bytes, raw->sample_bytes), file = sample / per_file;
    file_names_path(&family->names, raw->dataset.folder, file, room);
    return (struct raw_range){room, family->first_stream + file, family->file_bytes,
                              sample % per_file * raw->sample_bytes};
}

void raw_data_release(struct raw_data *raw)
{
    listing_release(&raw->listing);
    free(raw->first_samples);
}
