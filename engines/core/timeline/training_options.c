#include "numbers.h"
#include "training.h"

#define FIELD(name) offsetof(struct training, name)
#define DAY (86400.0 * SECOND)

const struct option_spec training_option_specs[] = {
    {"ai_files", OPTION_COUNT, FIELD(files), .least = 1, .most = 1e9,
     .help = "Files in the dataset. Set in a job, it overrides the sizing rule"},
    {"ai_samples_per_file", OPTION_COUNT, FIELD(samples_per_file), "1", ROLE_FACT, .least = 1,
     .most = 1e10, .help = "Samples in each file"},
    {"ai_sample_size", OPTION_BYTES, FIELD(sample_size), NULL, ROLE_FACT, .least = 1,
     .most = 0x1p36, .help = "A sample's mean size"},
    {"ai_sample_stdev", OPTION_BYTES, FIELD(sample_stdev), "0", ROLE_FACT,
     .help = "The standard deviation of sample sizes, which are skewed to the right"},
    {"ai_batch", OPTION_COUNT, FIELD(batch), "1", ROLE_FACT, .least = 1, .most = 1 << 24,
     .help = "Samples per step and accelerator"},
    {"ai_step_time", OPTION_TIME, FIELD(step_time), "0", ROLE_FACT, .most = DAY,
     .help = "An accelerator's time per step. 0 reads flat out, with no AU verdict"},
    {"ai_readers", OPTION_COUNT, FIELD(readers), "4", .least = 1, .most = 1024,
     .help = "Loader workers per accelerator"},
    {"ai_prefetch", OPTION_COUNT, FIELD(prefetch), "2", ROLE_FACT, .most = 1022,
     .help = "Batches loaded ahead. 0 loads only while the accelerator waits"},
    {"ai_epochs", OPTION_COUNT, FIELD(epochs), "1", ROLE_FACT, .least = 1, .most = 1e6,
     .help = "Passes over the dataset"},
    {"ai_steps", OPTION_COUNT, FIELD(steps), "0", ROLE_FACT, .most = 1e12,
     .help = "Ends the run after this many steps in place of ai_epochs; 0 is off"},
    {"ai_model_parallel", OPTION_COUNT, FIELD(model_parallel), "1", ROLE_FACT, .least = 1,
     .help = "Accelerators that share one data stream"},
    {"ai_eval_every", OPTION_COUNT, FIELD(eval_every), "0", ROLE_FACT, .most = 1e6,
     .help = "Epochs between evaluation passes; 0 is none"},
    {"ai_eval_files", OPTION_COUNT, FIELD(eval_files), "0", ROLE_FACT, .most = 1e9,
     .help = "Files in the evaluation set"},
    {"ai_eval_batch", OPTION_COUNT, FIELD(eval_batch), NULL, ROLE_FACT, .least = 1, .most = 1 << 24,
     .help = "Samples per evaluation step, if not ai_batch"},
    {"ai_eval_step_time", OPTION_TIME, FIELD(eval_step_time), NULL, ROLE_FACT, .most = DAY,
     .help = "Time per evaluation step, if not ai_step_time"},
    {"ai_au_target", OPTION_NUMBER, FIELD(au_target), "90", ROLE_FACT, .least = 1, .most = 100,
     .help = "The accelerator utilisation, in percent, that passes"},
    {"ai_cache_ratio", OPTION_NUMBER, FIELD(cache_ratio), "0", ROLE_SCENARIO, .most = 1000,
     .help = "Makes it a job about caching: the dataset is this multiple of the client's memory, "
             "and only the first epoch evicts"},
    {"ai_client_memory", OPTION_BYTES, FIELD(client_memory), .least = 1,
     .help = "The memory that sizing assumes per host, if not this host's"},
    {0},
};
