"""The vector engine beside real DiskANN and FAISS: on their indexes, and on generated ones."""

import numpy as np
import pytest

from support import diskann, faiss_index
from support.diskann import Index
from support.runner import run_fio, section
from support.vectors import embeddings, nearest, recall_percent, write_queries

pytestmark = pytest.mark.peer

MEASURES = {"reads_per_query": "reads", "hops_per_query": "hops"}

# Each index with its searches: search list, beam width and cached nodes.
GRAPHS = {
    Index(20000, 128, "uint8", 32): [(10, 1, 0), (30, 8, 0), (30, 4, 1000)],
    Index(20000, 128, "float32", 64, code_bytes=32): [(20, 2, 0), (50, 4, 2000), (200, 8, 0)],
    Index(100000, 32, "int8", 24, latent=12): [(15, 2, 0), (40, 3, 300), (80, 16, 0)],
    Index(3000, 1536, "float32", 48, code_bytes=64, latent=24): [(12, 2, 0), (60, 6, 100)],
    Index(10000, 96, "float32", 100, code_bytes=24, metric="mips"): [(25, 4, 0), (70, 1, 500)],
    Index(15000, 48, "float32", 40, build_megabytes=3): [(35, 4, 0), (20, 2, 200)],
}


def search(directory, **options):
    options = {"direct": 1, "ai_document_size": 0, **options}
    return run_fio(section("vector", directory=directory, **options)).record


@pytest.mark.parametrize(
    ("index", "search_list", "beam", "cached"),
    [(index, *settings) for index, searches in GRAPHS.items() for settings in searches],
    ids=str,
)
def test_diskann(data, compare, index, search_list, beam, cached):
    try:
        files = index.build()
    except diskann.UnavailableError as error:
        pytest.skip(str(error))
    real = index.trace(search_list, beam, cached)
    settings = {"ai_search_list": search_list, "ai_beam_width": beam, "ai_cached_nodes": cached}
    shape = {"ai_vectors": index.vectors, "ai_dimensions": index.dimensions}
    shape |= {"ai_element": index.element, "ai_degree": index.degree, "ai_queries": 1000}
    own, generated = search(data, **settings, **files), search(data, **settings, **shape)
    title = f"DiskANN {index.vectors} x {index.dimensions} {index.element} {index.metric}"
    with compare(f"{title}, R {index.degree}, L {search_list}, W {beam}, {cached} cached") as rows:
        rows.within("recall %", real["recall_percent"], own["recall_percent"], points=1)
        for key, name in MEASURES.items():
            rows.near(f"{name}, its index", real[key], own[key], percent=5)
            rows.near(f"{name}, generated", real[key], generated[key], percent=15)


@pytest.mark.parametrize(
    ("vectors", "dimensions", "lists", "codes", "probes"),
    [(30000, 64, 256, "Flat", 8), (100000, 32, 500, "PQ16", 50), (8000, 256, 64, "Flat", 4)],
)
def test_faiss(data, compare, vectors, dimensions, lists, codes, probes):
    base, queries = embeddings(vectors, 200, dimensions)
    index = faiss_index.build(data, base, f"IVF{lists},{codes}")
    index.nprobe = probes
    sizes = np.array([size for size, _, _ in faiss_index.list_ranges(index)])
    probed = sizes[index.quantizer.search(queries, probes)[1]]
    reads, size = np.count_nonzero(probed) / 200, probed.sum() * (index.code_size + 8) / 200
    recall = recall_percent(index.search(queries, 10)[1], nearest(base, queries, 10))

    # Buffered and in large requests, a list is one read of exactly its bytes.
    settings = {"ai_probes": probes, "direct": 0, "bs": "2m"}
    shape = {"ai_vectors": vectors, "ai_lists": lists, "ai_code_size": index.code_size}
    files = write_queries(data, base, queries)
    own = search(data, ai_dataset=data / "ivf.index", **settings, **files)
    spread = round(sizes.std() / sizes.mean(), 2)
    generated = search(
        data, ai_index="ivf", ai_queries=1000, ai_list_spread=spread, **settings, **shape
    )
    with compare(f"FAISS {vectors} x {dimensions}, IVF{lists},{codes}, {probes} probes") as rows:
        rows.within("recall %", recall, own["recall_percent"], points=1)
        rows.equal("lists read, its index", reads, own["reads_per_query"])
        rows.equal("bytes, its index", size, own["index_bytes_per_query"])
        rows.near("lists read, generated", reads, generated["reads_per_query"], percent=15)
        rows.near("bytes, generated", size, generated["index_bytes_per_query"], percent=15)
        rows.near("hops, generated", own["hops_per_query"], generated["hops_per_query"], percent=15)
