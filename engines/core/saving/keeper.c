#include "keeper.h"

#include "loop_team.h"
#include "numbers.h"
#include "storage.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

static void sync_commits(struct keeper *keeper)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/" COMMITS_FOLDER, keeper->saving->store.folder);
    chores_sync_folder(&keeper->chores, path);
}

static void index_path(const struct saving *saving, const struct commit *commit,
                       char path[PATH_MAX])
{
    char name[SHARD_NAME_ROOM];
    bool whole = commit->end_rank - commit->first_rank == sharding_world(&saving->sharding);
    snprintf(name, sizeof name, "index-%05" PRIu64 ".json", commit->first_rank);
    store_path(&saving->store, commit->number, whole ? WHOLE_INDEX_NAME : name, path);
}

bool keeper_saves_unmet(const struct job *job)
{
    return !job->peers && job->options.world > job->options.accelerators;
}

void keeper_begin(struct keeper *keeper, const struct commit *commit)
{
    const struct checkpoint_store *store = &keeper->saving->store;
    char path[PATH_MAX];
    commit_path(store, commit, "begun", path);
    chores_write(&keeper->chores, path, "");
    sync_commits(keeper);
    store_path(store, commit->number, NULL, path);
    chores_add(&keeper->chores, OP_MKDIR, path);
}

bool keeper_commit(struct keeper *keeper, const struct commit *commit, struct fault *fault)
{
    const struct saving *saving = keeper->saving;
    struct chores *chores = &keeper->chores;
    free(keeper->mark_text);
    if (!(keeper->mark_text = commit_text(commit)))
        return fail_memory(fault);
    char path[PATH_MAX], mark[PATH_MAX];
    index_path(saving, commit, path);
    chores_write(chores, path, saving->sizes[commit->base != commit->number].index);
    store_path(&saving->store, commit->number, NULL, path);
    chores_sync_folder(chores, path);
    chores_sync_folder(chores, saving->store.folder);
    commit_path(&saving->store, commit, "committed", mark);
    commit_path(&saving->store, commit, "new", path);
    /* An object appears whole or not at all, and cannot be renamed. */
    chores_write(chores, keeper->job->objects ? mark : path, keeper->mark_text);
    if (!keeper->job->objects)
        chores_rename(chores, path, mark);
    sync_commits(keeper);
    return commits_add(&keeper->kept, commit, fault);
}

static void delete_shard(struct keeper *keeper, uint64_t number, const struct state_shard *shard)
{
    char name[SHARD_NAME_ROOM], path[PATH_MAX];
    shard_name(&keeper->saving->sharding, shard, name);
    store_path(&keeper->saving->store, number, name, path);
    chores_add(&keeper->chores, OP_UNLINK, path);
}

static void delete_shards(struct keeper *keeper, const struct commit *commit, bool being_redone)
{
    const struct sharding *sharding = &keeper->saving->sharding;
    if (sharding->layout == LAYOUT_SHARED) {
        /* Other hosts may already be writing their parts of a file that is redone. */
        bool alone = commit->end_rank - commit->first_rank == sharding->shared_ranks;
        if (commit->first_rank == sharding->shared_first && (alone || !being_redone))
            delete_shard(keeper, commit->number, &(struct state_shard){0});
        return;
    }
    struct state_shard shard = {commit->first_rank, 0,
                                commit->base && commit->base != commit->number};
    for (; shard.rank < smaller(commit->end_rank, sharding_world(sharding)); shard.rank++) {
        for (shard.file = 0; shard.file < sharding_files_per_rank(sharding); shard.file++) {
            if (shard_walk(sharding, &shard, NULL, NULL))
                delete_shard(keeper, commit->number, &shard);
        }
    }
}

static void delete_slice(struct keeper *keeper, const struct commit *commit, bool being_redone)
{
    const struct saving *saving = keeper->saving;
    struct chores *chores = &keeper->chores;
    char path[PATH_MAX];
    commit_path(&saving->store, commit, commit->committed ? "committed" : "new", path);
    chores_add(chores, OP_UNLINK, path);
    sync_commits(keeper);
    delete_shards(keeper, commit, being_redone);
    index_path(saving, commit, path);
    chores_add(chores, OP_UNLINK, path);
    store_path(&saving->store, commit->number, NULL, path);
    if (!being_redone)
        chores_add(chores, OP_RMDIR, path);
    commit_path(&saving->store, commit, "begun", path);
    chores_add(chores, OP_UNLINK, path);
}

void keeper_prune(struct keeper *keeper)
{
    struct commits *kept = &keeper->kept;
    size_t recent = kept->count;
    for (uint64_t seen = 0; recent && seen < keeper->saving->keep; seen++) {
        uint64_t number = kept->all[recent - 1].number;
        while (recent && kept->all[recent - 1].number == number)
            recent--;
    }
    /* Newest first, so that a base goes only after all that depend on it. */
    for (size_t index = recent; index-- > 0;) {
        const struct commit *commit = &kept->all[index];
        bool needed = commit->number == keeper->pinned;
        for (size_t later = index + 1; later < kept->count; later++)
            needed |=
                kept->all[later].number > commit->number && kept->all[later].base == commit->number;
        if (needed)
            continue;
        delete_slice(keeper, commit, false);
        kept->count--;
        for (size_t later = index; later < kept->count; later++)
            kept->all[later] = kept->all[later + 1];
    }
}

/*
 * All hosts go on from the newest whole checkpoint, so they agree on numbers without talking. None
 * knows how far the others get, so with other hosts that checkpoint outlasts the run. Where there
 * is none yet, hosts that do not meet keep their first.
 */
static bool survey(struct keeper *keeper, struct commits *stored, uint64_t *number,
                   struct fault *fault)
{
    const struct job_options *options = &keeper->job->options;
    uint64_t first = options->first_rank, end = first + options->accelerators;
    if (!commits_list(&keeper->saving->store, stored, fault))
        return false;
    /* Hosts that meet count on together, even one whose ranks have never been saved. */
    uint64_t newest = keeper->job->peers ? commits_newest_whole(stored, NEVER, 0, NEVER)
                                         : commits_newest_whole(stored, NEVER, first, end);
    *number = newest + 1;
    for (size_t index = 0; index < stored->count; index++) {
        struct commit *commit = &stored->all[index];
        if (!commit_overlaps(commit, first, end))
            keeper->pinned = newest;
        else if (!commit->committed || commit->number > newest)
            delete_slice(keeper, commit, commit->number > newest);
        else if (!commit_read(&keeper->saving->store, commit, fault) ||
                 !commits_add(&keeper->kept, commit, fault))
            return false;
    }
    if (!newest && keeper_saves_unmet(keeper->job))
        keeper->pinned = *number;
    return true;
}

static bool do_chores_now(struct keeper *keeper, struct fault *fault)
{
    const struct job *job = keeper->job;
    struct loop_config config = {.planner = &keeper->chores.planner,
                                 .transport = transport_for_untimed_work(job->transport),
                                 .local = job->local,
                                 .depth = 1,
                                 .alignment = 1};
    return loop_run_alone(config, fault);
}

bool keeper_start(struct keeper *keeper, const struct saving *saving, const struct job *job,
                  uint64_t *number, struct fault *fault)
{
    *keeper = (struct keeper){.saving = saving, .job = job};
    chores_init(&keeper->chores, saving->lanes.request_bytes);
    keeper->lock = store_lock(&saving->store, job->options.first_rank, fault);
    struct commits stored = {0};
    bool started = keeper->lock >= 0 && survey(keeper, &stored, number, fault) &&
                   (!stored.count || do_chores_now(keeper, fault));
    commits_release(&stored);
    return started;
}

void keeper_release(struct keeper *keeper)
{
    keeper->chores.planner.destroy(&keeper->chores.planner);
    storage_unlock(keeper->lock);
    commits_release(&keeper->kept);
    free(keeper->mark_text);
}
