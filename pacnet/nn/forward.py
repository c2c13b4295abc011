"""The forward pass. In NumPy, with one input vector in each row of `values`, it would be:

    for layer in layers:
        values = layer.activation(values @ layer.weights + layer.biases)

The kernels here compute the same, without allocating memory, so that they can run inside a game's
rollout. `layout` describes the arrays, and `matmul` the matrix product.
"""

from pacnet.kernels.jit import inline, kernel, noinline
from pacnet.kernels.simd import VECTOR_WIDTH
from pacnet.nn.activations import apply_activation
from pacnet.nn.arrays import Float32Array
from pacnet.nn.layout import Layer, LayerTable
from pacnet.nn.matmul import (
    BLOCK_ROWS,
    MAX_TERMS,
    find_nonzero_columns,
    load_block,
    multiply_block,
    store_block,
    view_matrix,
)


@noinline
def run_forward_pass(
    layers: LayerTable, packed_weights: Float32Array, activations: Float32Array, row_count: int
) -> None:
    """Compute every layer's outputs from the inputs in the first rows of an activation buffer.

    Args:
        layers: The network's layer table.
        packed_weights: The network's weights and biases.
        activations: The activation buffer. It holds the inputs, and receives the outputs.
        row_count: The number of rows that hold inputs.
    """
    for layer in layers:
        _compute_weighted_sums(layer, packed_weights, activations, row_count)
        _apply_layer_activation(layer, activations, row_count)


@inline
def _compute_weighted_sums(
    layer: Layer, packed_weights: Float32Array, activations: Float32Array, row_count: int
) -> None:
    """Set `outputs = inputs @ weights + biases`, one block of outputs at a time."""
    row_stride = activations.shape[1]
    for row in range(0, row_count, BLOCK_ROWS):
        input_offset = row * row_stride + layer.input_offset
        output_offset = row * row_stride + layer.output_offset
        for first_input in range(0, layer.input_count, MAX_TERMS):
            inputs = view_matrix(activations, input_offset + first_input, row_stride)
            nonzero_inputs = find_nonzero_columns(
                inputs, row_count - row, layer.input_count - first_input
            )
            for neuron in range(0, layer.padded_neuron_count, VECTOR_WIDTH):
                outputs = view_matrix(activations, output_offset + neuron, row_stride)
                if first_input == 0:
                    # Start from the biases. A row stride of 0 repeats them in every row.
                    sums = load_block(view_matrix(packed_weights, layer.bias_offset + neuron, 0))
                else:
                    sums = load_block(outputs)  # the partial sums of the previous inputs
                weight_stride = layer.padded_neuron_count
                weight_offset = layer.weight_offset + first_input * weight_stride + neuron
                weights = view_matrix(packed_weights, weight_offset, weight_stride)
                store_block(outputs, multiply_block(inputs, weights, nonzero_inputs, sums))


@inline
def _apply_layer_activation(layer: Layer, activations: Float32Array, row_count: int) -> None:
    """Set `outputs = activation(outputs)`."""
    row_stride = activations.shape[1]
    for row in range(row_count):
        for neuron in range(0, layer.padded_neuron_count, VECTOR_WIDTH):
            offset = row * row_stride + layer.output_offset + neuron
            apply_activation(layer.activation, activations, offset)


@kernel
def compute_outputs(
    layers: LayerTable,
    packed_weights: Float32Array,
    inputs: Float32Array,
    activations: Float32Array,
    outputs: Float32Array,
) -> None:
    """Fill `outputs` [row, output] from `inputs` [row, input], in chunks that fit `activations`."""
    for first_row in range(0, len(inputs), len(activations)):
        row_count = min(len(activations), len(inputs) - first_row)
        for row in range(row_count):
            for column in range(inputs.shape[1]):
                activations[row, column] = inputs[first_row + row, column]
        run_forward_pass(layers, packed_weights, activations, row_count)
        output_offset = layers[-1].output_offset
        for row in range(row_count):
            for column in range(outputs.shape[1]):
                outputs[first_row + row, column] = activations[row, output_offset + column]
