"""The vector engine on users' own DiskANN and FAISS indexes."""

import os
from collections import Counter

import numpy as np
import pytest

from support.graph_file import GraphFile, beam_search, overwrite, write_index
from support.runner import run_fio, section
from support.vectors import bin_block, embeddings, nearest, recall_percent, vecs_rows, write_queries


def job(directory, index, **options):
    return section("vector", directory=directory, ai_dataset=index, **{"direct": 1, **options})


def expected_search(base, decoded, links, queries, entries):
    """The reads, hops and recall of a search list of 14 and a beam of 3."""
    reads, hops, found = 0, 0, []
    for query, entry in zip(queries.astype("float64"), entries, strict=True):
        path = beam_search(links, ((decoded - query) ** 2).sum(axis=1), entry, 14, 3)
        nodes = np.concatenate(path)
        reads, hops = reads + len(nodes), hops + len(path)
        found.append(nodes[nearest(base[nodes], query[None], 10)[0]])
    return reads, hops, found


SEARCH = {"ai_search_list": 14, "ai_beam_width": 3}


@pytest.mark.parametrize(
    ("element", "dimensions", "cached"), [("uint8", 37, 0), ("int8", 20, 40), ("float32", 1100, 40)]
)
def test_diskann_index_is_searched_by_its_codes(data, element, dimensions, cached):
    base, queries = embeddings(500, 30, dimensions, element)
    links, decoded = write_index(data / "ann", base)
    files = write_queries(data, base, queries)
    reads, hops, found = expected_search(base, decoded, links, queries, [7] * 30)
    options = {"numjobs": 2, "ai_cached_nodes": cached, **SEARCH, **files}
    record = run_fio(job(data, data / "ann", **options)).record
    assert (record["queries"], record["index_reads"] + record["cache_hits"]) == (30, reads)
    assert record["hops"] <= hops - 2 * 30 if cached else record["hops"] == hops
    recall = recall_percent(found, nearest(base, queries, 10))
    assert 50 < recall < 100
    assert record["recall_percent"] == pytest.approx(recall)


def test_sharded_inner_product_index_starts_at_the_nearest_entry(data):
    base, queries = embeddings(500, 30, 24)
    longest = np.linalg.norm(base, axis=1).max()
    rest = np.sqrt(np.maximum(0, 1 - ((base / longest) ** 2).sum(axis=1, keepdims=True)))
    stored = np.hstack([base / longest, rest]).astype("<f4")
    links, decoded = write_index(data / "ann", stored)
    entries = np.array([3, 90, 200, 411], "<u4")
    (data / "ann_disk.index_max_base_norm.bin").write_bytes(bin_block(np.float32([[longest]])))
    (data / "ann_disk.index_medoids.bin").write_bytes(bin_block(entries[:, None]))
    (data / "ann_disk.index_centroids.bin").write_bytes(bin_block(stored[entries]))
    (data / "q.fvecs").write_bytes(vecs_rows(queries))
    (data / "t.ivecs").write_bytes(vecs_rows(nearest(base, queries, 20, "mips")))

    unit = np.pad(queries / np.linalg.norm(queries, axis=1, keepdims=True), ((0, 0), (0, 1)))
    starts = entries[nearest(stored[entries], unit, 1)[:, 0]].tolist()
    reads, _, found = expected_search(stored, decoded, links, unit, starts)
    files = {"ai_query_file": data / "q.fvecs", "ai_ground_truth": data / "t.ivecs"}
    record = run_fio(job(data, data / "ann_disk.index", **SEARCH, **files)).record
    assert record["index_reads"] == reads
    truth = nearest(base, queries, 10, "mips")
    assert record["recall_percent"] == pytest.approx(recall_percent(found, truth))


@pytest.fixture
def diskann(data):
    base, queries = embeddings(300, 5, 24)
    write_index(data / "ann", base)
    return {"index": data / "ann_disk.index", **write_queries(data, base, queries)}


def test_a_users_files_are_only_read_and_recall_needs_ground_truth(data, diskann):
    before = {path: path.read_bytes() for path in data.iterdir()}
    options = {**diskann, "ai_ground_truth": None, "ai_document_size": 0, "direct": 0}
    record = run_fio(job(data, **options)).record
    assert record["queries"] == 5
    assert not any("recall" in str(item) for item in [*record, *record["summary"]])
    assert {path: path.read_bytes() for path in data.iterdir()} == before


def at_entry(field, value):
    return lambda path: overwrite(path, GraphFile(path, "f4").count_offset(7) + 4 * field, value)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("ann_disk.index", lambda p: os.truncate(p, 3 * 4096), "is truncated at node 54 of 300"),
        ("ann_disk.index", at_entry(0, 13), ": node 7 has a neighbour count of 13"),
        ("ann_disk.index", at_entry(2, 300), ": node 7 has the neighbour 300"),
        ("ann_disk.index", lambda p: overwrite(p, 24, 300), ": the entry node 300"),
        ("ann_disk.index", lambda p: overwrite(p, 4, 2), "does not start with the header"),
        ("ann_pq_compressed.bin", os.unlink, "is missing"),
        ("ann_pq_compressed.bin", lambda p: overwrite(p, 0, 299), "does not fit its index"),
        ("ann_pq_pivots.bin", lambda p: os.truncate(p, 5000), "announces 256 rows"),
        ("queries.fbin", lambda p: overwrite(p, 8, 0x7FC00000), ": query 0 holds a value"),
        ("queries.fbin", lambda p: p.write_bytes(bin_block(np.ones((5, 9), "f4"))), "of 9 dim"),
        ("truth.ibin", lambda p: overwrite(p, 0, 4), "answers 4 queries"),
        ("truth.ibin", lambda p: overwrite(p, 4, 9), "fewer than ai_top_k=10"),
    ],
)
def test_a_damaged_file_is_named(data, diskann, name, damage, message):
    damage(data / name)
    run = run_fio(job(data, ai_cached_nodes=5, **diskann), check=False)
    assert run.status == 1
    assert run.record["error"]["message"].startswith(str(data / name))
    assert message in run.stderr


@pytest.mark.peer
@pytest.mark.parametrize(
    ("factory", "metric", "compact", "options"),
    [
        ("IVF24,Flat", "l2", True, {}),
        ("IVF24,Flat", "mips", False, {"bs": 1000, "ai_probes": 7}),
        ("IVF40,PQ8", "l2", False, {"ai_probes": 40}),
        ("IVF24,PQ4", "mips", True, {"bs": 333}),
    ],
)
def test_faiss_index_reads_the_lists_that_faiss_probes(slowfs, factory, metric, compact, options):
    from support import faiss_index

    base, queries = embeddings(1500, 12, 24)
    index = faiss_index.build(slowfs.backing, base, factory, metric, compact=compact)
    index.nprobe = options.get("ai_probes", index.nprobe)
    files = write_queries(slowfs.backing, base, queries, metric)
    # The index names its data in the backing folder, and the copy beside it is the one to read.
    run = run_fio(job(slowfs.path, slowfs.path / "ivf.index", direct=0, **files, **options))

    wanted, read, ranges = Counter(), Counter(), faiss_index.list_ranges(index)
    for probed in index.quantizer.search(queries, index.nprobe)[1].flat:
        size, codes, ids = ranges[probed]
        wanted.update([*range(codes, codes + size * index.code_size), *range(ids, ids + 8 * size)])
    calls = slowfs.calls("read")
    for call in (call for call in calls if call.path.endswith(".ivfdata")):
        read.update(range(call.offset, call.offset + call.result))
    assert read.keys() == wanted.keys()
    assert read >= wanted if "bs" in options else read == wanted

    found = index.search(queries, 10)[1]
    truth = nearest(base, queries, 10, metric)
    assert run.record["recall_percent"] == pytest.approx(recall_percent(found, truth), abs=1)
    fetched = {c.offset // 4096 for c in calls if c.path.endswith("documents.bin")}
    assert len(fetched ^ set(found.flat)) <= 2  # equal codes tie


@pytest.mark.peer
def test_faiss_files_that_cannot_be_searched_are_refused(data):
    import faiss

    from support import faiss_index

    base, queries = embeddings(500, 3, 8)
    faiss_index.build(data, base, "IVF8,Flat")
    files = write_queries(data, base, queries)

    def refusal(name):
        return run_fio(job(data, data / name, **files), check=False).record["error"]["message"]

    for factory, message in [
        ("IVF8,Flat", "expected lists on disk"),
        ("IVF8_HNSW4,Flat", "expected a flat coarse quantizer"),
        ("HNSW4", "IVF-Flat or IVF-PQ"),
    ]:
        other = faiss.index_factory(8, factory)
        other.train(base)
        faiss.write_index(other, str(data / "other.index"))
        assert message in refusal("other.index")
    os.truncate(data / "ivf.ivfdata", (data / "ivf.ivfdata").stat().st_size - 1)
    assert "ivf.ivfdata is truncated at list 7" in refusal("ivf.index")
    os.truncate(data / "ivf.index", 200)
    assert "ivf.index is truncated" in refusal("ivf.index")
