"""Blocked, sparse matrix multiplication: the inner loop of the forward and backward passes.

Element [i, j] of `left @ right` is the sum over k of `left[i, k] * right[k, j]`, and each k is one
*term* of that sum. Two techniques make the product fast:

- Blocking. One call computes `BLOCK_ROWS` rows by `VECTOR_WIDTH` columns of the result. This
  *block* stays in SIMD registers while the terms are added.
- Sparsity. A *term mask* has bit k set if term k is needed. A term is skipped if column k of `left`
  is zero in every row of the block, as most columns of an image input are.
"""

from typing import NamedTuple

from pacnet.kernels.jit import inline
from pacnet.kernels.simd import (
    VECTOR_WIDTH,
    Vector,
    count_trailing_zeros,
    fill_float32,
    get_nonzero_mask,
    load,
    load_broadcast,
    store,
)
from pacnet.nn.arrays import Float32Array

BLOCK_ROWS = 4  # four independent sums keep the processor's adders busy
MAX_TERMS = 64  # the bits in a term mask; a longer sum is split into chunks

type Block = tuple[Vector, Vector, Vector, Vector]


class StridedMatrix(NamedTuple):
    """A view whose element [i, j] is `values.flat[offset + i * row_stride + j * column_stride]`."""

    values: Float32Array
    offset: int
    row_stride: int
    column_stride: int


@inline
def view_matrix(values: Float32Array, offset: int, row_stride: int) -> StridedMatrix:
    """Return the row-major matrix whose first element is `values.flat[offset]`."""
    return StridedMatrix(values, offset, row_stride, 1)


@inline
def transpose_matrix(matrix: StridedMatrix) -> StridedMatrix:
    """Return a view of `matrix` with rows and columns swapped."""
    return StridedMatrix(matrix.values, matrix.offset, matrix.column_stride, matrix.row_stride)


@inline
def create_zero_block() -> Block:
    zeros = fill_float32(0)
    return zeros, zeros, zeros, zeros


@inline
def load_block(matrix: StridedMatrix) -> Block:
    """Read the top left block of a row-major matrix."""
    values, offset, row_stride, _ = matrix
    return (
        load(values, offset),
        load(values, offset + row_stride),
        load(values, offset + 2 * row_stride),
        load(values, offset + 3 * row_stride),
    )


@inline
def store_block(matrix: StridedMatrix, block: Block) -> None:
    """Overwrite the top left block of a row-major matrix."""
    for row in range(BLOCK_ROWS):
        store(matrix.values, matrix.offset + row * matrix.row_stride, block[row])


@inline
def add_block(matrix: StridedMatrix, block: Block) -> None:
    """Add `block` to the top left block of a row-major matrix."""
    for row in range(BLOCK_ROWS):
        offset = matrix.offset + row * matrix.row_stride
        store(matrix.values, offset, load(matrix.values, offset) + block[row])


@inline
def make_low_bit_mask(bit_count: int) -> int:
    """Return `2**bit_count - 1` for 1 to 64 bits, without the undefined shift by 64."""
    return ~(-2 << (bit_count - 1))


@inline
def find_nonzero_columns(matrix: StridedMatrix, row_count: int, column_count: int) -> int:
    """Return the term mask of a row-major `matrix` that is the left operand of a product.

    Only the first `BLOCK_ROWS` of `row_count` rows and `MAX_TERMS` of `column_count` columns count.
    """
    column_count = min(column_count, MAX_TERMS)
    term_mask = 0
    for column in range(0, column_count, VECTOR_WIDTH):
        for row in range(min(row_count, BLOCK_ROWS)):
            vector = load(matrix.values, matrix.offset + row * matrix.row_stride + column)
            term_mask |= get_nonzero_mask(vector) << column
    return term_mask & make_low_bit_mask(column_count)


@inline
def find_nonzero_rows(matrix: StridedMatrix, row_count: int) -> int:
    """Return the term mask of a row-major `matrix` whose transpose is the left operand.

    Only the first `BLOCK_ROWS` columns count. `row_count` must not exceed `MAX_TERMS`.
    """
    term_mask = 0
    for row in range(row_count):
        vector = load(matrix.values, matrix.offset + row * matrix.row_stride)
        is_nonzero = (get_nonzero_mask(vector) & make_low_bit_mask(BLOCK_ROWS)) != 0
        term_mask |= is_nonzero << row
    return term_mask


@inline
def multiply_block(left: StridedMatrix, right: StridedMatrix, term_mask: int, sums: Block) -> Block:
    """Return `sums` plus the top left block of `left @ right`. `right` must be row-major.

    The plain form is:

        for k in terms:
            for i in range(BLOCK_ROWS):
                sums[i] += left[i, k] * right[k, :VECTOR_WIDTH]
    """
    sum0, sum1, sum2, sum3 = sums
    while term_mask:
        term = count_trailing_zeros(term_mask)
        term_mask &= term_mask - 1  # clears the lowest set bit
        right_row = load(right.values, right.offset + term * right.row_stride)
        offset = left.offset + term * left.column_stride
        sum0 = sum0 + right_row * load_broadcast(left.values, offset)
        sum1 = sum1 + right_row * load_broadcast(left.values, offset + left.row_stride)
        sum2 = sum2 + right_row * load_broadcast(left.values, offset + 2 * left.row_stride)
        sum3 = sum3 + right_row * load_broadcast(left.values, offset + 3 * left.row_stride)
    return sum0, sum1, sum2, sum3
