/* Who holds what. */
#include "numbers.h"
#include "sharding.h"

uint64_t sharding_world(const struct sharding *sharding)
{
    return sharding->tp * sharding->pp * sharding->cp * sharding->dp;
}

uint64_t sharding_blocks(const struct sharding *sharding)
{
    return sharding->opaque_bytes ? 1 : sharding->model.layers + 2;
}

static uint64_t width_of(enum element_type type)
{
    return type == ELEMENT_FP32 ? 4 : type <= ELEMENT_FP16 ? 2 : 1;
}

enum element_type sharding_type(const struct sharding *sharding, enum state_kind state)
{
    enum element_type type =
        state <= STATE_GRADIENTS ? sharding->weight_type : sharding->optimizer_type;
    return width_of(sharding->quantize) < width_of(type) ? sharding->quantize : type;
}

static uint64_t sharding_width(const struct sharding *sharding, enum state_kind state)
{
    return sharding->opaque_bytes ? 1 : width_of(sharding_type(sharding, state));
}

static bool is_stored(const struct sharding *sharding, enum state_kind state)
{
    static const uint64_t arrays_needed[STATE_KINDS] = {
        [STATE_MOMENTUM] = 1, [STATE_VARIANCE] = 2, [STATE_MASTER_WEIGHTS] = 3};
    if (sharding->opaque_bytes)
        return state == STATE_WEIGHTS;
    return state == STATE_GRADIENTS ? sharding->gradients
                                    : sharding->optimizer_arrays >= arrays_needed[state];
}

static bool is_partitioned(const struct sharding *sharding, enum state_kind state)
{
    return sharding->zero >= (state == STATE_WEIGHTS ? 3U : state == STATE_GRADIENTS ? 2U : 1U);
}

bool sharding_changes(const struct sharding *sharding, uint64_t block)
{
    uint64_t percent = sharding->changed_percent;
    return block && block <= sharding->model.layers &&
           divide_up(block * percent, 100) != divide_up((block - 1) * percent, 100);
}

/* Early stages take the layers that are left over. */
static uint64_t stage_of(const struct sharding *sharding, uint64_t block)
{
    if (!block)
        return 0;
    uint64_t layers = sharding->model.layers, layer = smaller(block, layers) - 1;
    uint64_t each = layers / sharding->pp, longer = layers % sharding->pp;
    return layer < longer * (each + 1) ? layer / (each + 1) : (layer - longer) / each;
}

static struct piece cut(const struct sharding *sharding, uint64_t index, uint64_t tensor_rank)
{
    struct model_tensor tensor =
        sharding->opaque_bytes
            ? (struct model_tensor){0, "state", sharding->opaque_bytes, 1, SPLIT_ROWS}
            : model_tensor(&sharding->model, index);
    struct piece piece = {.index = index,
                          .tensor = tensor,
                          .tensor_rank = tensor_rank,
                          .rows = tensor.rows,
                          .columns = tensor.columns};
    if (tensor.split == SPLIT_ROWS) {
        piece.row = share_start(tensor.rows, tensor_rank, sharding->tp);
        piece.rows = share_start(tensor.rows, tensor_rank + 1, sharding->tp) - piece.row;
    } else if (tensor.split == SPLIT_COLUMNS) {
        piece.column = share_start(tensor.columns, tensor_rank, sharding->tp);
        piece.columns = share_start(tensor.columns, tensor_rank + 1, sharding->tp) - piece.column;
    }
    return piece;
}

/* A tensor rank's rectangles of a block. Returns their elements. */
static uint64_t cut_block(const struct sharding *sharding, uint64_t block, uint64_t tensor_rank,
                          struct holding *holding)
{
    bool opaque = sharding->opaque_bytes;
    uint64_t first = opaque ? 0 : model_first_tensor(&sharding->model, block), elements = 0;
    holding->count = opaque ? 1 : model_first_tensor(&sharding->model, block + 1) - first;
    for (size_t at = 0; at < holding->count; at++) {
        holding->pieces[at] = cut(sharding, first + at, tensor_rank);
        elements += holding->pieces[at].rows * holding->pieces[at].columns;
    }
    return elements;
}

static uint64_t elements_before(const struct sharding *sharding, uint64_t block,
                                uint64_t tensor_rank)
{
    struct holding unused;
    uint64_t layers = sharding->model.layers;
    uint64_t elements = block ? cut_block(sharding, 0, tensor_rank, &unused) : 0;
    if (block > 1)
        elements += smaller(block - 1, layers) * cut_block(sharding, 1, tensor_rank, &unused);
    if (block > layers + 1)
        elements += cut_block(sharding, layers + 1, tensor_rank, &unused);
    return elements;
}

/* Keeps the elements from `from` to before `to`, where the first rectangle starts at `at`. */
static void trim(struct holding *holding, uint64_t at, uint64_t from, uint64_t to)
{
    size_t kept = 0;
    for (size_t index = 0; index < holding->count; index++) {
        struct piece piece = holding->pieces[index];
        uint64_t elements = piece.rows * piece.columns;
        piece.first = from - smaller(from, at);
        piece.end = smaller(elements, to - smaller(to, at));
        if (piece.first < piece.end)
            holding->pieces[kept++] = piece;
        at += elements;
    }
    holding->count = kept;
}

void sharding_hold(const struct sharding *sharding, uint64_t rank, enum state_kind state,
                   uint64_t block, struct holding *holding)
{
    uint64_t tensor_rank = rank % sharding->tp, stage = rank / sharding->tp % sharding->pp;
    uint64_t part = rank / (sharding->tp * sharding->pp);
    uint64_t parts = is_partitioned(sharding, state) ? sharding->dp * sharding->cp : 1;
    bool across_stages =
        sharding->balanced && state > STATE_GRADIENTS && is_partitioned(sharding, state);
    holding->count = 0;
    if (!is_stored(sharding, state) || part >= parts ||
        (!across_stages && stage_of(sharding, block) != stage))
        return;

    uint64_t at = 0, total = cut_block(sharding, block, tensor_rank, holding);
    if (across_stages) {
        at = elements_before(sharding, block, tensor_rank);
        total = elements_before(sharding, sharding_blocks(sharding), tensor_rank);
        part += stage * parts;
        parts *= sharding->pp;
    }
    trim(holding, at, share_start(total, part, parts), share_start(total, part + 1, parts));
    for (struct piece *piece = holding->pieces; piece < holding->pieces + holding->count; piece++) {
        piece->state = state;
        piece->bytes = (piece->end - piece->first) * sharding_width(sharding, state);
    }
}

uint64_t sharding_total_bytes(const struct sharding *sharding)
{
    uint64_t elements = 0, width = 0;
    for (uint64_t tensor_rank = 0; tensor_rank < sharding->tp; tensor_rank++)
        elements += elements_before(sharding, sharding_blocks(sharding), tensor_rank);
    for (enum state_kind state = 0; state < STATE_KINDS; state++)
        width += is_stored(sharding, state) ? sharding_width(sharding, state) : 0;
    return elements * width;
}

/* The files of weights come first, and the last file holds all other state. */
uint64_t sharding_files_per_rank(const struct sharding *sharding)
{
    return sharding->layout == LAYOUT_SHARED ? 1
           : sharding->layout == LAYOUT_RANK ? 2
                                             : sharding_blocks(sharding) + 1;
}

uint64_t shard_walk(const struct sharding *sharding, const struct state_shard *shard,
                    void (*visit)(void *context, const struct holding *holding), void *context)
{
    bool last = shard->file + 1 == sharding_files_per_rank(sharding);
    bool one_block = sharding->layout == LAYOUT_LAYER && !last;
    uint64_t first_block = one_block ? shard->file : 0;
    uint64_t end_block = one_block ? shard->file + 1 : sharding_blocks(sharding), bytes = 0;
    enum state_kind state = last && shard->file ? STATE_GRADIENTS : STATE_WEIGHTS;
    for (; state < (last ? STATE_KINDS : STATE_GRADIENTS); state++) {
        for (uint64_t block = first_block; block < end_block; block++) {
            if (shard->incremental && !sharding_changes(sharding, block))
                continue;
            struct holding holding;
            sharding_hold(sharding, shard->rank, state, block, &holding);
            for (size_t index = 0; index < holding.count; index++) {
                holding.pieces[index].offset = bytes;
                bytes += holding.pieces[index].bytes;
            }
            if (visit && holding.count)
                visit(context, &holding);
        }
    }
    return bytes;
}

uint64_t sharding_rank_bytes(const struct sharding *sharding, uint64_t rank, bool incremental)
{
    uint64_t bytes = 0;
    for (uint64_t file = 0; file < sharding_files_per_rank(sharding); file++)
        bytes += shard_walk(sharding, &(struct state_shard){rank, file, incremental}, NULL, NULL);
    return bytes;
}
