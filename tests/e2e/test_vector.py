"""The vector engine on generated indexes, as storage sees it."""

import os
import zlib
from collections import Counter

import pytest

from support.graph_file import GraphFile, overwrite
from support.runner import plan_of, run_fio, run_fio_ai, section
from support.slowfs import peak_overlap

# A node fills its read, so an offset names one node.
GRAPH = {"ai_vectors": 600, "ai_dimensions": 1536, "ai_degree": 16, "ai_search_list": 12}
IVF = {"ai_index": "ivf", "ai_vectors": 20000, "ai_lists": 40, "ai_code_size": 72, "ai_probes": 5}


def job(directory, index=GRAPH, **options):
    defaults = {"direct": 1, "ai_queries": 20, "ai_concurrency": 1, "ai_top_k": 3}
    return section("vector", directory=directory, **{**defaults, **index, **options})


def stored(directory, pattern):
    (path,) = directory.glob(f"fio-ai/*/{pattern}")
    return path


def reads_of(slowfs, suffix):
    return [call for call in slowfs.calls("read") if call.path.endswith(suffix)]


def test_each_read_comes_from_a_neighbour_list_just_read(slowfs):
    record = run_fio(job(slowfs.path, ai_verify=1)).record
    graph = GraphFile(stored(slowfs.backing, "*_disk.index"), "float32")
    node_at = {graph.read_offset(node): node for node in range(graph.nodes)}
    reads = reads_of(slowfs, ".index")
    assert (graph.node_bytes, graph.per_sector) == (6212, 0)
    assert {call.result for call in reads} == {8192}

    searches = []
    for call in reads_of(slowfs, (".index", "documents.bin")):
        if call.path.endswith(".bin"):
            assert call.started >= max(searches[-1].values())
            assert call.offset // 4096 in searches[-1]
        elif (node := node_at[call.offset]) == graph.entry:
            searches.append({node: call.ended})
        else:
            known = [other for other, ended in searches[-1].items() if ended <= call.started]
            assert any(node in graph.neighbours(other) for other in known)
            assert node not in searches[-1]
            searches[-1][node] = call.ended
    assert record["queries"] == len(searches) == 20
    assert record["reads_per_query"] == pytest.approx(len(reads) / 20)
    assert record["documents"] == len(reads_of(slowfs, "documents.bin")) == 60
    assert record["bytes_read_per_byte_returned"] == pytest.approx(1 + len(reads) * 2 / 60)
    assert "recall_percent" not in record


def test_generated_graph_is_sound_and_does_not_compress(data):
    shape = {"ai_vectors": 3001, "ai_dimensions": 97, "ai_element": "uint8", "ai_degree": 17}
    run_fio(job(data, shape, create_only=1))
    graph = GraphFile(stored(data, "*_disk.index"), "uint8")
    assert graph.stated_bytes == len(graph.bytes) == 4096 * (1 + 126)
    for node in range(graph.nodes):
        assert len(set(graph.neighbours(node)) & set(range(graph.nodes)) - {node}) == 17
    assert len(zlib.compress(graph.bytes)) > 0.8 * len(graph.bytes)
    blocks = [graph.bytes[at : at + 512] for at in range(0, len(graph.bytes), 512)]
    assert len(set(blocks)) == len(blocks)


@pytest.mark.timing
@pytest.mark.parametrize("index", [{**GRAPH, "ai_beam_width": 4}, {**IVF, "bs": "16k"}])
def test_latency_is_hops_times_the_delay(slowfs, index):
    slowfs.delay(read=0.04)
    record = run_fio(job(slowfs.path, index, ai_queries=2)).record
    search, fetch, query = (record["latency"][k]["mean_ms"] for k in ("search", "fetch", "query"))
    assert record["reads_per_query"] > 2 * record["hops_per_query"]
    assert 1 <= search / (40 * record["hops_per_query"]) < 1.3
    assert 1 <= fetch / 40 < 1.8
    assert query == pytest.approx(search + fetch)


@pytest.mark.parametrize("clones", [{"numjobs": 1}, {"numjobs": 4, "thread": 1}])
def test_each_accelerator_keeps_its_queries_in_flight(slowfs, clones):
    narrow = {"ai_beam_width": 1, "ai_document_size": 0, "ai_concurrency": 3, "ai_accelerators": 2}
    slowfs.delay(read=0.005)
    record = run_fio(job(slowfs.path, ai_queries=7, loops=2, **narrow, **clones)).record
    assert (record["queries"], record["status"]) == (14, "inconclusive")
    assert peak_overlap(reads_of(slowfs, ".index")) == 6
    assert record["bytes_read_per_byte_returned"] is None


def test_cached_nodes_are_the_top_of_the_graph_and_are_never_read(slowfs):
    plain = run_fio(job(slowfs.path)).record
    slowfs.forget()
    cached = run_fio(job(slowfs.path, ai_cached_nodes=17)).record
    graph = GraphFile(stored(slowfs.backing, "*_disk.index"), "float32")
    top = {graph.read_offset(node) for node in [graph.entry, *graph.neighbours(graph.entry)]}
    assert not top & {call.offset for call in reads_of(slowfs, ".index")}
    assert cached["cache_hits_per_query"] >= 3
    assert cached["index_reads"] + cached["cache_hits"] == plain["index_reads"]


def test_ivf_reads_whole_uneven_lists_and_fetches_ids_found_in_them(slowfs):
    record = run_fio(job(slowfs.path, IVF, direct=0, ai_queries=100, ai_verify=1)).record
    content = stored(slowfs.backing, "*.ivfdata").read_bytes()
    lists = sorted({(call.offset, call.result) for call in reads_of(slowfs, ".ivfdata")})
    ids = [
        int.from_bytes(content[at : at + 8], "little")
        for start, size in lists
        for at in range(start + size // 80 * 72, start + size, 8)
    ]
    assert len(lists) == 40
    assert sorted(ids) == list(range(20000))
    assert max(size for _, size in lists) > 3 * min(size for _, size in lists)
    assert (record["reads_per_query"], record["hops_per_query"]) == (5, 1)
    assert record["documents"] == 300


def test_requests_stay_within_bs_and_aligned(slowfs):
    sizes = {"ai_document_size": 20001, "ai_documents": 50, "ai_verify": 1}
    run = run_fio(job(slowfs.path, IVF, bs="8k", iodepth=2, **sizes))
    reads = reads_of(slowfs, (".ivfdata", "documents.bin"))
    assert max(call.result for call in reads) == 8192
    assert {call.offset % 512 for call in reads} == {0}
    assert run.record["returned_bytes"] == 60 * 20001
    assert run.record["bytes_read"] == sum(call.result for call in reads) == run.fio_total("read")
    assert run.record["bytes_read"] == run.record["index_bytes"] + run.record["document_bytes"]


def test_popularity_and_hosts_decide_what_is_asked_for(slowfs):
    def documents(**options):
        slowfs.forget()
        short = {"ai_top_k": 1, "ai_search_list": 1, "ai_queries": 150}
        run_fio(job(slowfs.path, **short, **options))
        return [call.offset for call in reads_of(slowfs, "documents.bin")]

    uniform = documents()
    assert len(set(uniform)) == 150
    assert documents(ai_first_rank=1) != uniform
    skewed = Counter(documents(ai_popularity="zipf", ai_zipf_exponent=2))
    assert 75 < max(skewed.values()) < 110  # 61% go to the first


def test_buffered_reads_miss_the_page_cache_unless_it_is_wanted(data):
    shape = {"ai_vectors": 20000, "ai_cached_nodes": 2000, "ai_queries": 300, "direct": 0}
    evicting = run_fio(job(data, shape, ai_dimensions=64)).record
    keeping = run_fio(job(data, shape, ai_dimensions=64, invalidate=0)).record
    assert evicting["cache_share_percent"] < 5 < 50 < keeping["cache_share_percent"]
    assert any("came from the client's memory" in reason for reason in keeping["reasons"])


def test_arrivals_keep_their_rate_and_pass_a_target_that_is_met(data):
    load = {"ai_arrival_rate": 2000, "ai_latency_target": "5s", "ai_concurrency": 32}
    record = run_fio(job(data, numjobs=2, ai_queries=1000, **load)).record
    assert (record["status"], record["queries"]) == ("pass", 1000)
    assert 0.43 < record["seconds"] < 2
    assert record["plan"]["search_option"] == "ai_arrival_rate"
    demand = record["plan"]["demand_read_bytes_per_second"]
    assert demand == pytest.approx(2000 * record["bytes_read"] / 1000, rel=0.15)


def test_overload_fails_although_each_search_is_quick(slowfs):
    slowfs.delay(read=0.002)
    load = {"ai_arrival_rate": 1000, "ai_latency_target": "200ms", "ai_queries": None}
    record = run_fio(job(slowfs.path, time_based=1, runtime="600ms", **load)).record
    assert record["status"] == "fail"
    assert record["overdue_requests"] > 250
    assert record["latency"]["query"]["max_ms"] > 3 * record["latency"]["search"]["p50_ms"]
    assert any("raise ai_concurrency" in reason for reason in record["reasons"])


def test_the_default_concurrency_does_not_cap_a_rate_that_storage_can_serve(slowfs):
    slowfs.delay(read=0.03)
    load = {"ai_arrival_rate": 200, "ai_latency_target": "500ms", "ai_concurrency": None}
    record = run_fio(job(slowfs.path, ai_queries=80, ai_beam_width=1, **load)).record
    assert record["plan"]["concurrency"] == 100
    assert peak_overlap(reads_of(slowfs, ".index")) > 16


LIVE = {
    "ai_ingest_rate": 1000,
    "ai_ingest_delay": "200ms",
    "ai_segment_vectors": 100,
    "ai_segments_kept": 2,
    "ai_queries": None,
    "time_based": 1,
    "runtime": "1s",
}


@pytest.mark.parametrize("index", [GRAPH, IVF])
def test_live_mode_writes_documents_then_their_segment_while_queries_run(slowfs, index):
    record = run_fio(job(slowfs.path, index, numjobs=2, ai_concurrency=2, **LIVE)).record
    synced = [call for call in slowfs.calls("sync") if "/segment_" in call.path]
    first = min(call.started for call in slowfs.calls("write") if "/segment_" in call.path)
    assert first >= next(c.ended for c in slowfs.calls("sync") if "/documents_" in c.path)
    assert 3 <= record["segments_written"] <= len(synced) <= 8
    assert 400 < record["ingested_documents_per_second"] <= 1000
    latency = record["latency"]
    assert latency["quiet_query"]["count"] + latency["live_query"]["count"] == record["queries"]
    assert record["live_p99_ratio"] == pytest.approx(
        latency["live_query"]["p99_ms"] / latency["quiet_query"]["p99_ms"]
    )
    files = [path.read_bytes() for path in slowfs.backing.glob("fio-ai/vector-live-*/*_0*")]
    assert len(files) <= 4
    assert len({content[4096:8192] for content in files if content}) == sum(map(bool, files))
    assert run_fio_ai("clean", "--dir", slowfs.backing).status == 0
    assert not list(slowfs.backing.glob("fio-ai/*"))


def test_ingestion_that_falls_behind_fails(slowfs):
    slowfs.delay(write=0.05)
    flood = {**LIVE, "ai_ingest_rate": 100000, "ai_ingest_delay": 0, "runtime": "700ms"}
    record = run_fio(job(slowfs.path, ai_vectors=50, **flood)).record
    assert (record["status"], record["comparable"]) == ("fail", False)
    assert "behind ai_ingest_rate" in record["reasons"][0]


def failure(data, index=GRAPH, **options):
    run = run_fio(job(data, index, **options), check=False)
    assert (run.status, run.record["error"]["kind"]) == (1, "io")
    return run.stderr


def test_damage_to_a_graph_names_the_file_and_node(data):
    run_fio(job(data, create_only=1))
    graph = GraphFile(stored(data, "*_disk.index"), "float32")
    for field, value, message in [
        (0, 17, ": node 300 has a neighbour count of 17, expected 1 to 16"),
        (0, 0, ": node 300 has a neighbour count of 0"),
        (16, 600, ": node 300 has the neighbour 600"),
        (-1, 0, " is corrupt: the byte at offset"),
    ]:
        overwrite(graph.path, graph.count_offset(graph.entry) + 4 * field, value)
        assert f"{graph.path}{message}" in failure(data, ai_verify=int(field < 0))
        graph.path.write_bytes(graph.bytes)
    os.truncate(stored(data, "documents.bin"), 4096)
    assert "documents.bin is short" in failure(data)
    os.truncate(graph.path, 100 * 8192)
    assert f"{graph.path} is truncated at node 99 of 600" in failure(data)


def test_damage_to_inverted_lists_names_the_file_and_list(data):
    run_fio(job(data, IVF, create_only=1))
    path = stored(data, "*.ivfdata")
    last_id = path.stat().st_size - 8
    overwrite(path, last_id, 20000, 8)
    assert f"{path}: list 39 has the id 20000" in failure(data, IVF, ai_probes=40)
    os.truncate(path, last_id)
    assert f"{path} is truncated at list 39" in failure(data, IVF)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ai_top_k": 13}, "ai_top_k=13 needs an ai_search_list"),
        ({"ai_probes": 2}, "ai_probes has no effect on a graph"),
        ({"ai_index": "ivf", "ai_lists": 20}, "has no effect on an IVF index"),
        ({"ai_vectors": 16}, "too small for ai_degree=16"),
        ({"bs": "4k"}, "bs: expected at least 8192"),
        ({"ai_ground_truth": "truth.ibin"}, "ai_ground_truth has no effect without ai_dataset"),
        ({"ai_zipf_exponent": 1.2}, "ai_zipf_exponent has no effect"),
        ({"ai_segments_kept": 3}, "without ai_ingest_rate"),
        ({"time_based": 1, "runtime": 1}, "ai_queries has no effect with time_based"),
        ({"ai_size": "900t"}, "would need over 4294967295 vectors"),
    ],
)
def test_options_that_cannot_apply_are_refused_before_any_writing(data, options, message):
    error = run_fio(job(data, **options), check=False).record["error"]
    assert error["kind"] == "input"
    assert message in error["message"]
    assert not list(data.iterdir())


def test_no_index_is_written_if_the_documents_would_not_fit(data):
    run = run_fio(job(data, {"ai_vectors": 100000}, ai_document_size="1g"), check=False)
    assert "free, and the job needs 107 TB" in run.record["error"]["message"]
    assert not list(data.iterdir())


def test_plans_reproduce_the_published_sizes():
    graph, ivf = (plan_of(name)[0]["plan"] for name in ("rag-graph", "rag-ivf"))
    assert (graph["node_bytes"], graph["node_read_bytes"]) == (532, 4096)
    assert graph["index_file_bytes"] == pytest.approx(585e9, rel=0.002)
    assert graph["space_bytes"] == pytest.approx(995e9, rel=0.002)
    assert (ivf["mean_list_bytes"], ivf["probes"]) == (80000, 100)
    assert ivf["space_bytes"] == pytest.approx(490e9, rel=0.002)
    model, live = (record["plan"] for record in plan_of("rag-live"))
    assert (live["node_bytes"], live["node_read_bytes"]) == (6404, 8192)
    assert model["space_bytes"] == pytest.approx(3.09e9, rel=0.002)
    assert model["space_bytes"] + live["space_bytes"] == pytest.approx(131e9, rel=0.002)


def test_ai_size_keeps_the_length_of_the_lists():
    plan = plan_of("rag-ivf", AI_SIZE="2g")[0]["plan"]
    assert plan["space_bytes"] == pytest.approx(2 * 2**30, rel=0.001)
    assert plan["mean_list_bytes"] == pytest.approx(80000, rel=0.001)
