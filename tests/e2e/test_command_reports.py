"""Reports, the comparison gate, and the command's own manuals."""

import copy
import csv
import json
import re
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml

from support.command import SCHEMA, VALIDATOR, read_result, run_job, small_job
from support.runner import FIO_AI, ROOT, run_command, run_fio_ai, section


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    text = small_job(ai_step_time="10ms", ai_au_target=1)
    return run_job(tmp_path_factory.mktemp("baseline"), text).result


def test_names_stay_text_in_every_report(data):
    name = "=1+1,\"é\" <script>alert('&')</script> | *x* #1"
    run = run_job(data, small_job(), "--set", f"name={name}")
    assert (run.status, run.result["jobs"][0]["name"]) == (0, name)
    page = Page(data / "out/report.html")
    assert name in page.text
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}
    assert page.tags.index("h1") < page.tags.index("svg")
    assert ElementTree.parse(data / "out/junit.xml").find(".//testcase").get("name") == name
    with (data / "out/result.csv").open(newline="") as file:
        rows = {row["metric"]: row for row in csv.DictReader(file)}
    assert (rows["bytes_read"]["section"], rows["bytes_read"]["value"]) == (f"'{name}", "120000")
    run_job(data, small_job(name="a|<b>") + small_job())
    assert r"### a\|\<b\>: PASS" in (data / "out/summary.md").read_text()


def test_checkpoint_timeline_has_a_bar_for_each_rank_and_phase(data):
    options = {"ai_rank_state": "1m", "ai_accelerators": 3, "ai_saves": 2, "ai_restores": 1}
    run = run_job(data, section("checkpoint", ai_interval=0, **options))
    assert run.status == 0, run.stderr
    assert Page(data / "out/report.html").tags.count("rect") == 3 * (2 + 2 + 1)


def test_bytes_that_are_not_text_spoil_no_report(data):
    run = run_job(data, small_job().encode().replace(b"[job]", b"[j\xff\x1b[2Jb]"))
    assert run.status == 0, run.stderr
    assert "\x1b" not in run.stdout + run.stderr
    assert ElementTree.parse(data / "out/junit.xml").find("testsuite").get("tests") == "1"


def test_report_takes_the_last_plain_fio_run(data):
    for files in (12, 6):
        text = "".join(
            small_job(name, ai_files=files, ai_results=data / "records") for name in "ba"
        )
        (data / "plain.fio").write_text(text)
        assert run_command(["fio", data / "plain.fio"], {"AI_DIR": data}).status == 0
    run = run_fio_ai("report", data / "records", "--out", data / "out")
    assert run.status == 0, run.stderr
    jobs = read_result(data / "out")["jobs"]
    assert [(job["name"], job["samples"]) for job in jobs] == [("b", 6), ("a", 6)]
    assert "svg" in Page(data / "out/report.html").tags
    assert run_fio_ai("report", data / "out", cwd=data).status == 2


def report_of(folder, record):
    (folder / "record.json").write_text(json.dumps(record))
    run_fio_ai("report", folder / "record.json", "--out", folder / "out")
    return read_result(folder / "out")["jobs"][0]


def test_diagnosis_of_the_client_and_of_stragglers(result, tmp_path):
    failed = result["jobs"][0] | {"status": "fail"}
    client = failed["client"] | {"limited": True}
    assert report_of(tmp_path, failed | {"client": client})["limit"]["kind"] == "client"
    tail = {"count": 1000, "mean_ms": 6, "histogram": [[10**6, 995], [10**9, 5]]}
    latency = {"read": failed["latency"]["read"] | tail}
    assert report_of(tmp_path, failed | {"latency": latency})["limit"]["kind"] == "straggler"


def test_schema_is_valid_and_refuses_a_wrong_result(result):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert not VALIDATOR.is_valid(result | {"status": "good"})
    assert not VALIDATOR.is_valid(result | {"jobs": [result["jobs"][0] | {"bytes_read": "1"}]})


def changed(result, whole=None, setup=None, **job):
    other = copy.deepcopy(result) | (whole or {})
    other["jobs"][0] |= {"samples_per_second": 100} | job
    other["jobs"][0]["setup"] |= setup or {}
    return other


SPREAD = [{"metric": "samples_per_second", "mean": 100, "spread_percent": 12}]
LOWER = [{"metric": "samples_per_second", "better": "lower"}]


LOST = [{"metric": "lost_percent", "better": "lower"}]


def searched(best):
    return {"whole": {"search": {"option": "ai_accelerators", "best": best}}}


@pytest.mark.parametrize(
    ("base", "new", "flags", "status"),
    [
        ({}, {"samples_per_second": 96}, [], 0),
        ({}, {"samples_per_second": 94}, [], 1),
        ({}, {"samples_per_second": 200}, [], 0),
        ({}, {"samples_per_second": None}, [], 1),
        ({"headline": LOST}, {}, [], 1),
        ({}, {"samples_per_second": 96}, ["--tolerance", "2.5%"], 1),
        ({}, {}, ["--tolerance", "2,5"], 2),
        ({"repeat": SPREAD}, {"samples_per_second": 89}, [], 0),
        ({"repeat": SPREAD}, {"samples_per_second": 87}, [], 1),
        ({"headline": LOWER}, {"samples_per_second": 106}, [], 1),
        ({"headline": LOWER}, {"samples_per_second": 50}, [], 0),
        ({"headline": LOST, "lost_percent": 0.1}, {"lost_percent": 0.3}, [], 0),
        ({"headline": LOST, "lost_percent": 0.1}, {"lost_percent": 6}, [], 1),
        ({}, {"status": "fail"}, [], 1),
        ({}, {"whole": {"complete": False}}, [], 1),
        ({"whole": {"status": "error"}}, {}, [], 2),
        ({}, {"whole": {"smoke": True}}, [], 2),
        ({}, {"setup": {"workload_hash": "0" * 16}}, [], 2),
        ({}, {"setup": {"transport": "other"}}, [], 2),
        ({}, {"setup": {"accelerators": 2}}, [], 2),
        (searched(8), searched(9) | {"setup": {"accelerators": 9}}, [], 0),
        ({}, {"setup": {"invalidate": False}}, [], 2),
        (searched(8), searched(8) | {"setup": {"options": {"ai_size": "1g"}}}, [], 2),
        (searched(8), searched(7), [], 1),
        (searched(8), {}, [], 2),
    ],
)
def test_compare(result, tmp_path, base, new, flags, status):
    (tmp_path / "result.json").write_text(json.dumps(changed(result, **base)))
    (tmp_path / "new.json").write_text(json.dumps(changed(result, **new)))
    words = ["compare", tmp_path, tmp_path / "new.json", *flags]
    run = run_fio_ai(*words)
    assert run.status == status, run.stdout + run.stderr
    if status < 2:
        suite = ElementTree.fromstring(run_fio_ai(*words, "--junit").stdout).find("testsuite")
        assert suite.get("failures") == str(status)
        assert (": PASS" in run_fio_ai(*words, "--markdown").stdout) == (status == 0)


@pytest.fixture(scope="module")
def flags_of():
    commands = re.findall(r"^  ([a-z]+) ", run_fio_ai("--help").stdout, re.MULTILINE)
    helps = {command: run_fio_ai(command, "--help").stdout for command in commands}
    return {
        name: set(re.findall(r"^  (--\S+)", text, re.MULTILINE)) for name, text in helps.items()
    }


def complete(*words):
    script = 'fio-ai() { "$COMMAND" "$@"; }; . "$0"; COMP_WORDS=(fio-ai "$@"); COMP_CWORD=$#;'
    script += ' _fio_ai; echo "${COMPREPLY[@]}"'
    environment = {"COMMAND": FIO_AI}
    return set(
        run_command(
            ["bash", "-c", script, ROOT / "tools/fio-ai.bash", *words], environment
        ).stdout.split()
    )


def test_completion_agrees_with_help(flags_of):
    assert complete("") == set(flags_of)
    for command, flags in flags_of.items():
        assert complete(command, "--") == flags
    assert "dlrm" in complete("run", "dl")
    assert "ai_batch=" in complete("run", "dlrm", "--set", "ai_b")


def test_manuals_agree_with_help(flags_of):
    manual = (ROOT / "tools/fio-ai.1").read_text().replace("\\-", "-")
    synopses = dict(re.findall(r"^\.SY \"fio-ai (\w+)\"\n(.*?)^\.YS", manual, re.M | re.S))
    listed = {name: {"--help", *re.findall(r"--[a-z-]+", text)} for name, text in synopses.items()}
    assert listed == flags_of
    every_flag = set().union(*flags_of.values())
    assert set(re.findall(r"^\.BI? (--[a-z-]+)", manual, re.M)) == every_flag | {"--version"}
    page = (ROOT / "docs/cli.md").read_text()
    assert not [word for word in [*flags_of, *every_flag] if f"`{word}" not in page]


@pytest.mark.parametrize(
    "template", sorted(ROOT.glob("ci/templates/*")), ids=lambda path: path.name
)
def test_pipeline_templates_use_the_real_flags(flags_of, template):
    text = template.read_text()
    assert template.suffix != ".yml" or yaml.safe_load(text)
    calls = [shlex.split(call) for call in re.findall(r"fio-ai ([a-z]+ [^'\n]*)", text)]
    assert {"doctor", "run", "compare"} <= {call[0] for call in calls}
    for command, *words in calls:
        assert {word for word in words if word.startswith("--")} <= flags_of[command]


def test_list_and_options_show_everything_shipped():
    listed = re.findall(r"^  (\S+) +\S", run_fio_ai("list").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(path.stem for path in ROOT.glob("jobs/*/*.fio"))
    known = run_command(["fio", "--enghelp=libfio-ai-epoch.so"], {}).stdout
    table = run_fio_ai("options", "epoch", "--markdown").stdout
    assert re.findall(r"^\| `(\w+)`", table, re.M) == re.findall(r"^(ai_\w+)", known, re.M)
