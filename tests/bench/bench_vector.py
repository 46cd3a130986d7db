"""The vector engine against stock fio and real DiskANN."""

import shutil

from bench.measure import children_cost, stock_fio
from support import diskann
from support.runner import run_fio, section

DEPTH = 64
GRAPH = {"ai_vectors": 2_000_000, "ai_element": "uint8", "ai_degree": 100, "ai_document_size": 0}


def vector(folder, **options):
    return run_fio(section("vector", directory=folder, direct=1, **options))


def bench_reads(table, folder):
    timed = {"time_based": 1, "runtime": "1500ms"}
    vector(folder, create_only=1, **GRAPH)
    (index,) = folder.glob("fio-ai/*/*_disk.index")

    def ours():
        # A beam of one keeps exactly one read in flight for each query.
        record = vector(folder, ai_beam_width=1, ai_concurrency=DEPTH, **GRAPH, **timed).record
        return record["latency"]["read"]["count"] / record["seconds"]

    def stock():
        reads = {"rw": "randread", "bs": "4k", "direct": 1, "norandommap": 1, "iodepth": DEPTH}
        return stock_fio(ioengine="io_uring", filename=index, **reads, **timed)["read"]["iops"]

    what = f"vector: graph search against stock 4 KiB direct reads, depth {DEPTH}"
    table.ratio(what, ours, stock, "IOPS", at_least=0.9)


def compare_with_diskann(table, folder, index):
    queries = 1000
    try:
        files = index.build()
    except diskann.UnavailableError as error:
        print(f"vector: skipped against DiskANN, since {error}")
        return
    search = {"ai_search_list": 50, "ai_beam_width": 4, "ai_document_size": 0}

    def ours():
        record = vector(folder, ai_queries=3 * queries, **search, **files).record
        return record["queries"] / record["client"]["cpu_seconds"]

    def theirs():
        # The cheaper of one query in flight, and as many as the engine has by default.
        runs = (index.search(50, 4, queries=queries, threads=threads) for threads in (1, 16))
        return queries / min(run.cpu_seconds for run in runs)

    what = f"vector: against DiskANN on its own index, {index.element}, degree {index.degree}"
    table.ratio(what, ours, theirs, "per CPU-s", at_least=2)


def bench_diskann(table, folder):
    compare_with_diskann(table, folder, diskann.Index(20000, 128, "uint8", 32))
    compare_with_diskann(table, folder, diskann.Index(20000, 128, "float32", 64, code_bytes=32))


def bench_layout(table, folder):
    size = 4096 * (GRAPH["ai_vectors"] // 7)

    def ours():
        with children_cost() as cost:
            vector(folder, create_only=1, **GRAPH)
        shutil.rmtree(folder / "fio-ai")
        return size / cost.seconds / 1e9

    def stock():
        writes = {"rw": "write", "bs": "1m", "direct": 1, "iodepth": 8, "refill_buffers": 1}
        with children_cost() as cost:
            file = {"filename": folder / "stock", "size": size, "end_fsync": 1}
            stock_fio(ioengine="io_uring", **writes, **file)
        (folder / "stock").unlink()
        return size / cost.seconds / 1e9

    table.ratio("vector: generating a graph against stock 1 MiB direct writes", ours, stock, "GB/s")
