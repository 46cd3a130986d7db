#include "samples.h"

#include "text.h"

#include <stdlib.h>

bool samples_adopt(struct sample_set *set, struct fault *fault)
{
    const struct listing *listing = &set->listing;
    set->files = set->samples = listing->count;
    set->largest_read = listing->largest;
    if (set->samples_per_file == 1)
        return true;
    set->largest_read = set->record_bytes;
    set->first_samples = calloc(listing->count + 1, sizeof *set->first_samples);
    if (!set->first_samples)
        return fail_memory(fault);
    set->samples = 0;
    for (uint64_t file = 0; file < listing->count; file++) {
        set->first_samples[file] = set->samples;
        set->samples += listing->files[file].bytes / set->record_bytes;
    }
    return true;
}

void samples_release(struct sample_set *set)
{
    listing_release(&set->listing);
    free(set->first_samples);
}

static struct sample locate_generated(const struct sample_set *set, uint64_t index)
{
    uint64_t file = index / set->samples_per_file, bytes = sample_bytes_in(set, file);
    uint64_t file_bytes = set->head_bytes + set->samples_per_file * bytes + set->tail_bytes;
    if (set->samples_per_file == 1)
        return (struct sample){file, file_bytes, 0, file_bytes, set->format == FORMAT_NPZ};
    return (struct sample){file, file_bytes,
                           set->head_bytes + index % set->samples_per_file * bytes, bytes, false};
}

static struct sample locate_record(const struct sample_set *set, uint64_t index)
{
    uint64_t file = listing_file_of(&set->listing, set->first_samples, index);
    return (struct sample){file, set->listing.files[file].bytes,
                           (index - set->first_samples[file]) * set->record_bytes,
                           set->record_bytes, false};
}

struct sample sample_locate(const struct sample_set *set, uint64_t index)
{
    if (set->dataset)
        return locate_generated(set, index);
    if (set->first_samples)
        return locate_record(set, index);
    uint64_t bytes = set->listing.files[index].bytes;
    bool is_npz =
        bytes && set->checks_npz && text_ends_with(listing_path(&set->listing, index), ".npz");
    return (struct sample){index, bytes, 0, bytes, is_npz};
}

const char *sample_path(const struct sample_set *set, uint64_t file, char *room)
{
    if (!set->dataset)
        return listing_path(&set->listing, file);
    file_names_path(&set->names, set->dataset->folder, file, room);
    return room;
}
