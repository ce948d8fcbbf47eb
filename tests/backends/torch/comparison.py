"""Assertions that a rewritten layer equals the original one."""

import copy

import torch


def list_graph_nodes(tensor):
    """List the class names of the autograd nodes that `tensor` depends on."""
    names = []
    nodes = [tensor.grad_fn]
    while nodes:
        node = nodes.pop()
        names.append(type(node).__name__)
        nodes += [parent for parent, _ in node.next_functions if parent is not None]
    return names


def assert_same_outputs_and_gradients(layer, rewritten_class, *inputs, node_name, tolerance=1e-4):
    """Compare `layer` with a copy of class `rewritten_class`, whose graph alone must contain `node_name`."""
    rewritten = copy.deepcopy(layer)
    rewritten.__class__ = rewritten_class
    results = []
    for module in (layer, rewritten):
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        output = module(*leaves)
        if node_name:
            assert any(node_name in name for name in list_graph_nodes(output)) == (module is rewritten)
        results.append([output, *torch.autograd.grad(output.sin().sum(), [*leaves, *module.parameters()])])
    for expected, actual in zip(*results, strict=True):
        torch.testing.assert_close(actual, expected, atol=tolerance * expected.abs().max().item(), rtol=0)
