"""The compiled operators of the genetic algorithm: crossover and mutation.

A *gene* is one weight, and a *segment* is a range of genes that is inherited as a unit.
"""

import numpy as np
from numpy.typing import NDArray

from pacnet.kernels.jit import inline, kernel
from pacnet.nn.arrays import Float32Array, IndexArray

_GOLDEN_RATIO = np.uint32(0x9E3779B9)  # spreads consecutive indices over 32 bits
_MURMUR_MULTIPLIER_1 = np.uint32(0x85EBCA6B)
_MURMUR_MULTIPLIER_2 = np.uint32(0xC2B2AE35)
_BYTE_MASK = np.uint32(0xFF)
# The sum of three uniform bytes is approximately normal, with this mean and standard deviation.
_BYTE_SUM_MEAN = np.float32(382.5)
_BYTE_SUM_DEVIATION = 128
_UNIFORM_RANGE = 2**24  # of `_draw_uniform`


@kernel
def apply_crossover(
    children: Float32Array, parents: Float32Array, donors: IndexArray, segment_offsets: IndexArray
) -> None:
    """Fill each segment of each child with the genes of one parent.

    Args:
        children: The output [child, gene].
        parents: The parents' genomes [parent, gene].
        donors: The index of the parent that supplies each segment [child, segment].
        segment_offsets: The first gene of each segment, followed by the number of genes.
    """
    for child in range(len(children)):
        for segment in range(len(segment_offsets) - 1):
            start = segment_offsets[segment]
            end = segment_offsets[segment + 1]
            source = parents[donors[child, segment], start:end]
            target = children[child, start:]
            for gene in range(len(source)):
                target[gene] = source[gene]


@kernel
def mutate_genomes(
    genomes: Float32Array, rng_keys: NDArray[np.uint32], rate: float, size: float
) -> None:
    """Add noise to random genes, in place. For each gene, the plain form is:

        if rng.random() < rate:
            genome[gene] += rng.normal(0, size)

    A hash of the genome's entry in `rng_keys` and the gene's index replaces the generator. The
    iterations are then independent and have no branch, so the compiler vectorizes the loop.
    """
    threshold = np.int32(rate * _UNIFORM_RANGE + 0.5)
    noise_scale = np.float32(size / _BYTE_SUM_DEVIATION)
    for index in range(len(genomes)):
        genome = genomes[index]
        rng_key = rng_keys[index]
        for gene in range(len(genome)):
            bits = _hash_gene_index(rng_key, gene)
            noise = (np.float32(_sum_low_bytes(bits)) - _BYTE_SUM_MEAN) * noise_scale
            genome[gene] += noise if _draw_uniform(bits) < threshold else np.float32(0)


@inline
def _hash_gene_index(rng_key: np.uint32, gene: int) -> np.uint32:
    """Return 32 random bits, by MurmurHash3's finalizer. The casts undo Numba's widening."""
    bits = np.uint32(rng_key + np.uint32(gene) * _GOLDEN_RATIO)
    bits = np.uint32((bits ^ (bits >> np.uint32(16))) * _MURMUR_MULTIPLIER_1)
    bits = np.uint32((bits ^ (bits >> np.uint32(13))) * _MURMUR_MULTIPLIER_2)
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@inline
def _sum_low_bytes(bits: np.uint32) -> np.int32:
    """Return the sum of the three low bytes of `bits`."""
    first = bits & _BYTE_MASK
    second = (bits >> np.uint32(8)) & _BYTE_MASK
    third = (bits >> np.uint32(16)) & _BYTE_MASK
    return np.int32(first + second + third)


@inline
def _draw_uniform(bits: np.uint32) -> np.int32:
    """Return a uniform 24-bit integer. Mixing `bits` again decorrelates it from the noise."""
    return np.int32(np.uint32(bits * _MURMUR_MULTIPLIER_1) >> np.uint32(8))
