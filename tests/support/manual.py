"""The pages of the manual that follow from the product. `make docs` writes them."""

import re

from support.runner import ROOT, run_fio, run_fio_ai, with_option

OPTIONS = """\
# Options

`fio-ai options` prints the same. A *fact* comes from the profile, and a job that changes one is not
comparable. A *scenario* option is the job file's choice. Both go into the workload hash; *tuning*
options do not. For fio's own options, see [Under plain fio](plain-fio.md).

"""

CATALOGUE = """\
# The job catalogue

Each published figure stands beside what its job demands of storage as shipped: with its own number
of accelerators, at full size, if it never waits. A checkpoint's demand is its size over the time
between saves. "Flat out" jobs take all that storage gives. A job
file's header cites its sources, and names the space it needs and every assumption. `fio-ai plan`
shows the figures for your host. Results derived from MLPerf Storage's published parameters are not
MLPerf results.
"""

GROUPS = ["training", "checkpoint", "inference", "rag", "pipeline", "mixed"]


def in_units(count):
    for unit in ["B", "kB", "MB", "GB", "TB"]:
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def header_field(text, label):
    found = re.search(rf"^; {label}: +(.*(?:\n;   +.*)*)", text, re.MULTILINE).group(1)
    return re.sub(r"\n; +", " ", found).replace("|", "\\|")


def demand_of(record):
    plan, setup = record["plan"], record["setup"]
    rates = [
        f"{in_units(plan[key])}/s {verb}"
        for key, verb in [
            ("demand_read_bytes_per_second", "read"),
            ("demand_write_bytes_per_second", "written"),
        ]
        if plan[key]
    ]
    kind, count = setup["options"].get("ai_accel_type"), setup["accelerators"]
    ranks = f" by {count} x {kind or 'accelerator'}" if rates and (kind or count > 1) else ""
    sizes = [
        f"{in_units(plan[key])} {words}"
        for key, words in [
            ("documented_bytes", "of data before the sizing rule"),
            ("checkpoint_bytes", "per checkpoint"),
        ]
        if plan.get(key)
    ]
    return ", ".join([" and ".join(rates) + ranks or "flat out", *sizes])


def catalogue_row(path):
    # The same on every host, though the sizing rule looks at its memory.
    text = re.sub(r"(epoch|tfrecord)\.so\n", r"\g<0>ai_client_memory=16g\n", path.read_text())
    records = run_fio(with_option(text, "ai_plan=1"), env={"AI_DIR": ROOT}).records
    demands = [f"{r['name']}: " * (len(records) > 1) + demand_of(r) for r in records]
    engines = ", ".join(dict.fromkeys(record["engine"] for record in records))
    figure = header_field(path.read_text(), "Figure")
    link = f"[{path.stem}](../{path.relative_to(ROOT)})"
    return f"| {link} | {engines} | {figure} | {'<br>'.join(demands)} |\n"


def pages():
    catalogue = CATALOGUE
    for group in GROUPS:
        catalogue += (
            f"\n## {group}\n\n| Job | Engine | Figure | The job demands |\n|---|---|---|---|\n"
        )
        catalogue += "".join(map(catalogue_row, sorted(ROOT.glob(f"jobs/{group}/*.fio"))))
    options = OPTIONS + run_fio_ai("options", "--markdown").stdout
    return {ROOT / "docs/catalogue.md": catalogue, ROOT / "docs/options.md": options}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
