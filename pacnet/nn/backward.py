"""The backward pass: the gradient of the loss, by the chain rule. In NumPy it would be:

    deltas = dLoss/dOutputs
    for layer in reversed(layers):
        deltas *= layer.activation_derivative(layer.outputs)
        layer.bias_gradient += deltas.sum(axis=0)
        layer.weight_gradient += layer.inputs.T @ deltas
        deltas = deltas @ layer.weights.T

A neuron's *delta* is the derivative of the loss with respect to its weighted sum. Each statement
of the loop is one function below. `layout` describes the arrays, and `matmul` the matrix product.
"""

from typing import NamedTuple

import numpy as np

from pacnet.kernels.jit import inline, noinline
from pacnet.kernels.simd import VECTOR_WIDTH, allocate_aligned, load, store
from pacnet.nn.activations import multiply_by_derivative
from pacnet.nn.arrays import Float32Array
from pacnet.nn.examples import MAX_EXAMPLE_ROWS
from pacnet.nn.layout import Layer, LayerTable
from pacnet.nn.matmul import (
    BLOCK_ROWS,
    MAX_TERMS,
    add_block,
    create_zero_block,
    find_nonzero_columns,
    find_nonzero_rows,
    load_block,
    multiply_block,
    store_block,
    transpose_matrix,
    view_matrix,
)
from pacnet.nn.network import Network


class Workspace(NamedTuple):
    """A packed network, and the preallocated arrays in which it is trained.

    Attributes:
        layers: The layer table.
        weights: The packed weights and biases.
        transposed_weights: As `weights`, but with each matrix stored as [neuron, input].
        gradient: The loss's derivative with respect to each of `weights`, summed over a mini-batch.
        first_moment: Adam's moving average of the gradient.
        second_moment: Adam's moving average of the squared gradient.
        activations: The activation buffer of the forward pass.
        deltas: Each neuron's delta, in the layout of `activations`.
        needs_input_deltas: Whether the inputs are a sparse layer's outputs, and so get deltas too.
    """

    layers: LayerTable
    weights: Float32Array
    transposed_weights: Float32Array
    gradient: Float32Array
    first_moment: Float32Array
    second_moment: Float32Array
    activations: Float32Array
    deltas: Float32Array
    needs_input_deltas: bool


def create_workspace(network: Network, *, needs_input_deltas: bool = False) -> Workspace:
    """Pack `network`, and allocate the other arrays as zeros."""
    layout = network.layout
    return Workspace(
        layers=layout.layers,
        weights=layout.pack_weights(network.weights),
        transposed_weights=allocate_aligned(layout.size, np.float32),
        gradient=allocate_aligned(layout.size, np.float32),
        first_moment=allocate_aligned(layout.size, np.float32),
        second_moment=allocate_aligned(layout.size, np.float32),
        activations=layout.allocate_activations(MAX_EXAMPLE_ROWS),
        deltas=layout.allocate_activations(MAX_EXAMPLE_ROWS),
        needs_input_deltas=needs_input_deltas,
    )


@noinline
def run_backward_pass(workspace: Workspace, row_count: int) -> None:
    """Add the gradient of the first `row_count` rows to `workspace.gradient`.

    The forward pass must have filled `activations`, the loss function the output layer's `deltas`,
    and `transpose_weights` the `transposed_weights`.
    """
    for index in range(len(workspace.layers) - 1, -1, -1):
        layer = workspace.layers[index]
        _apply_activation_derivative(layer, workspace, row_count)
        _accumulate_bias_gradient(layer, workspace, row_count)
        _accumulate_weight_gradient(layer, workspace, row_count)
        if index > 0 or workspace.needs_input_deltas:
            _propagate_deltas(layer, workspace, row_count)


@inline
def _apply_activation_derivative(layer: Layer, workspace: Workspace, row_count: int) -> None:
    """Set `deltas *= activation_derivative(outputs)`."""
    row_stride = workspace.deltas.shape[1]
    activation = layer.activation
    for neuron in range(0, layer.padded_neuron_count, VECTOR_WIDTH):
        first_offset = layer.output_offset + neuron
        for row in range(row_count):
            offset = first_offset + row * row_stride
            multiply_by_derivative(activation, workspace.activations, workspace.deltas, offset)


@inline
def _accumulate_bias_gradient(layer: Layer, workspace: Workspace, row_count: int) -> None:
    """Set `bias_gradient += deltas.sum(axis=0)`."""
    row_stride = workspace.deltas.shape[1]
    for neuron in range(0, layer.padded_neuron_count, VECTOR_WIDTH):
        sums = load(workspace.gradient, layer.bias_offset + neuron)
        for row in range(row_count):
            sums = sums + load(workspace.deltas, row * row_stride + layer.output_offset + neuron)
        store(workspace.gradient, layer.bias_offset + neuron, sums)


@inline
def _accumulate_weight_gradient(layer: Layer, workspace: Workspace, row_count: int) -> None:
    """Set `weight_gradient += inputs.T @ deltas`. The terms of this product are the rows."""
    row_stride = workspace.deltas.shape[1]
    weight_stride = layer.padded_neuron_count
    for first_input in range(0, layer.input_count, BLOCK_ROWS):
        inputs = view_matrix(workspace.activations, layer.input_offset + first_input, row_stride)
        nonzero_rows = find_nonzero_rows(inputs, row_count)
        if nonzero_rows == 0:
            continue
        transposed_inputs = transpose_matrix(inputs)
        for neuron in range(0, layer.padded_neuron_count, VECTOR_WIDTH):
            deltas = view_matrix(workspace.deltas, layer.output_offset + neuron, row_stride)
            product = multiply_block(transposed_inputs, deltas, nonzero_rows, create_zero_block())
            weight_offset = layer.weight_offset + first_input * weight_stride + neuron
            add_block(view_matrix(workspace.gradient, weight_offset, weight_stride), product)


@inline
def _propagate_deltas(layer: Layer, workspace: Workspace, row_count: int) -> None:
    """Set the previous layer's deltas to `deltas @ weights.T`."""
    row_stride = workspace.deltas.shape[1]
    padded_input_count = layer.output_offset - layer.input_offset
    for row in range(0, row_count, BLOCK_ROWS):
        input_offset = row * row_stride + layer.input_offset
        output_offset = row * row_stride + layer.output_offset
        for first_neuron in range(0, layer.neuron_count, MAX_TERMS):
            deltas = view_matrix(workspace.deltas, output_offset + first_neuron, row_stride)
            nonzero_deltas = find_nonzero_columns(
                deltas, row_count - row, layer.neuron_count - first_neuron
            )
            weight_offset = layer.weight_offset + first_neuron * padded_input_count
            for column in range(0, padded_input_count, VECTOR_WIDTH):
                input_deltas = view_matrix(workspace.deltas, input_offset + column, row_stride)
                sums = create_zero_block() if first_neuron == 0 else load_block(input_deltas)
                weights = view_matrix(
                    workspace.transposed_weights, weight_offset + column, padded_input_count
                )
                store_block(input_deltas, multiply_block(deltas, weights, nonzero_deltas, sums))


@inline
def transpose_weights(workspace: Workspace) -> None:
    """Update `transposed_weights`, because the right operand of a product must be row-major.

    The first layer is skipped unless deltas are propagated through it.
    """
    first_index = 0 if workspace.needs_input_deltas else 1
    for layer in workspace.layers[first_index:]:
        padded_input_count = layer.output_offset - layer.input_offset
        for neuron in range(layer.neuron_count):
            for input_index in range(layer.input_count):
                source = layer.weight_offset + input_index * layer.padded_neuron_count + neuron
                target = layer.weight_offset + neuron * padded_input_count + input_index
                workspace.transposed_weights[target] = workspace.weights[source]
