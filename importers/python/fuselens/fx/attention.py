"""Finds attention that a model spells out as product, softmax and product. The engine can make it one kernel."""

from __future__ import annotations

from fuselens.fx.nodes import Node, op_name
from fuselens.fx.products import PRODUCTS


def spelled_out_attention(product: Node, followers: list[Node]) -> list[Node]:
    """The nodes from a product of scores to the product that weighs the values, in order. Otherwise it is empty.

    `followers` are the fusible nodes that depend on the product. Where anything else reads one, as a backward pass
    reads the softmax, the scores must be stored anyway.
    """
    inside = {product, *followers}
    readers = {user for node in inside for user in node.users} - inside
    if len(readers) != 1 or "aten.exp.default" not in map(op_name, followers):
        return []
    last = readers.pop()
    weighs_values = op_name(last) in PRODUCTS and inside.isdisjoint(last.args[1:]) and last.args[0] in inside
    return [product, *followers, last] if weighs_values else []
