"""Independent runs side by side: a short fio run is mostly starting up and waiting."""

from concurrent.futures import ThreadPoolExecutor

from support.runner import run_fio


def together(function, cases):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, cases))


def in_own_folders(data, check, cases):
    """Calls `check(folder, *case)` for each case."""

    def call(numbered):
        number, case = numbered
        folder = data / str(number)
        folder.mkdir()
        check(folder, *case)

    together(call, enumerate(cases))


def error_of(text):
    """The error that ended a job file's run."""
    run = run_fio(text, check=False, timeout=20)
    assert run.status != 0
    errors = [record["error"] for record in run.records if "error" in record]
    return next(error for error in errors if error["kind"] != "interrupted")
