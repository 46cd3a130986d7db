#include "job.h"

#define FIELD(name) offsetof(struct job_options, name)

const struct option_spec job_option_specs[] = {
    {"ai_profile", OPTION_TEXT, FIELD(profile), .help = "A shipped profile's name, or a path"},
    {"ai_accel_type", OPTION_TEXT, FIELD(accel_type), .role = ROLE_SCENARIO,
     .help = "One of the profile's accelerator types: v100, a100, h100, b200, ..."},
    {"ai_accelerators", OPTION_COUNT, FIELD(accelerators), "1", .least = 1, .most = 65536,
     .help = "Accelerators (ranks) simulated on this host, dealt among numjobs"},
    {"ai_world", OPTION_COUNT, FIELD(world), .least = 1, .most = 1 << 24,
     .help = "Ranks on all hosts together, if there are more than this host's"},
    {"ai_first_rank", OPTION_COUNT, FIELD(first_rank), "0", .most = 1 << 24,
     .help = "This host's first rank within ai_world"},
    {"ai_size", OPTION_TEXT, FIELD(size),
     .help = "Scales the data to a size such as 20g; smoke checks function only. Unset: the "
             "documented size, and for training what the sizing rule asks"},
    {"ai_dataset", OPTION_TEXT, FIELD(dataset), .role = ROLE_SCENARIO,
     .help = "Existing data to read in place of generated data. Never written to"},
    {"ai_url", OPTION_TEXT, FIELD(url),
     .help = "s3://bucket/prefix: object storage, in place of directory"},
    {"ai_io", OPTION_CHOICE, FIELD(transport), "auto", .choices = transport_names,
     .help = "The transport. auto is s3 for a URL, else io_uring where it is allowed, else sync"},
    {"ai_verify", OPTION_FLAG, FIELD(verify), "0",
     .help = "Checks generated content as it is read. A format's checksums are always checked"},
    {"ai_rate", OPTION_BYTES, FIELD(rate), .role = ROLE_SCENARIO,
     .help = "A cap in bytes per second on the job's total on this host; 0 is none"},
    {"ai_enforce", OPTION_FLAG, FIELD(enforce), "0",
     .help = "Under plain fio, fails the job unless it passes its target"},
    {"ai_plan", OPTION_FLAG, FIELD(plan_only), "0",
     .help = "Only reports the sizes and rates that follow from the options"},
    {"ai_results", OPTION_TEXT, FIELD(results), .help = "A folder for the job's JSON record"},
    {0},
};
