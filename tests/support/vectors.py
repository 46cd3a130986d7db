"""Vectors that resemble embeddings, their files, and their true neighbours."""

import numpy as np

SUFFIXES = {"float32": "fbin", "uint8": "u8bin", "int8": "i8bin"}


def embeddings(count, queries, dimensions, element="float32", *, latent=16, seed=0):
    """Overlapping clusters in a space of `latent` dimensions, about as many as SIFT has."""
    random = np.random.default_rng(seed)
    total = count + queries
    centres = random.normal(size=(50, latent))
    points = 0.7 * centres[random.integers(50, size=total)] + random.normal(size=(total, latent))
    vectors = points @ random.normal(size=(latent, dimensions)) / np.sqrt(latent)
    vectors += 0.1 * random.normal(size=vectors.shape)
    if element != "float32":
        vectors = np.clip(25 * vectors, -127, 127).round() + 128 * (element == "uint8")
    vectors = vectors.astype(element)
    return vectors[:count], vectors[count:]


def nearest(base, queries, count, metric="l2"):
    base, queries = base.astype("float64"), queries.astype("float64")
    scores = (base**2).sum(axis=1) * (metric == "l2") - 2 * queries @ base.T
    return np.argsort(scores, axis=1, kind="stable")[:, :count].astype("<i4")


def bin_block(rows):
    return np.array(rows.shape, "<u4").tobytes() + rows.tobytes()


def vecs_rows(rows):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)


def write_queries(folder, base, queries, metric="l2"):
    """Writes the queries and their ground truth, and returns the options that name them."""
    paths = folder / f"queries.{SUFFIXES[queries.dtype.name]}", folder / "truth.ibin"
    paths[0].write_bytes(bin_block(queries))
    paths[1].write_bytes(bin_block(nearest(base, queries, 10, metric)))
    return {"ai_query_file": paths[0], "ai_ground_truth": paths[1]}


def recall_percent(found, truth):
    hits = sum(len(set(one) & set(other)) for one, other in zip(found, truth, strict=True))
    return 100 * hits / np.size(truth)
