/* How a stream of records is compressed, and how well. */
#include "content.h"
#include "numbers.h"
#include "tfrecord.h"

const char *const compression_names[] = {"none", "gzip", "zlib", NULL};

const struct option_spec packing_option_specs[] = {
    {"ai_compression", OPTION_CHOICE, offsetof(struct packing, compression), "none", ROLE_FACT,
     .choices = compression_names, .help = "How the shards that the suite writes are compressed"},
    {"ai_compressibility", OPTION_COUNT, offsetof(struct packing, compressibility), "0", ROLE_FACT,
     .most = 99,
     .help = "The percentage of the workload's data that is zeros, unless "
             "buffer_compress_percentage is set"},
    {0},
};

unsigned packing_compress_percent(const struct packing *packing, const struct job *job)
{
    return job->fio.compress_percent ? job->fio.compress_percent
                                     : (unsigned)packing->compressibility;
}

int compression_window_bits(enum compression compression)
{
    return compression == COMPRESSION_GZIP ? 16 + MAX_WBITS : MAX_WBITS;
}

bool compression_start(z_stream *stream, enum compression compression, struct fault *fault)
{
    enum { MEMORY_LEVEL = 8 };
    *stream = (z_stream){0};
    return deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, compression_window_bits(compression),
                        MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK ||
           fail_memory(fault);
}

bool compression_share(unsigned compress_percent, double *share, struct fault *fault)
{
    enum { PIECES = 16 };
    struct content content = {.compress_percent = compress_percent};
    uint8_t plain[32 * KIB], packed[32 * KIB];
    z_stream deflater;
    if (!compression_start(&deflater, COMPRESSION_ZLIB, fault))
        return false;
    for (uint64_t piece = 0; piece < PIECES; piece++) {
        content_fill(&content, 0, piece * sizeof plain, plain, sizeof plain);
        deflater.next_in = plain;
        deflater.avail_in = sizeof plain;
        do {
            deflater.next_out = packed;
            deflater.avail_out = sizeof packed;
            deflate(&deflater, piece + 1 < PIECES ? Z_NO_FLUSH : Z_FINISH);
        } while (!deflater.avail_out);
    }
    *share = (double)deflater.total_out / (double)deflater.total_in;
    deflateEnd(&deflater);
    return true;
}
