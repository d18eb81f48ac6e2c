"""Which nodes of a functional graph share memory."""

from __future__ import annotations

from fuselens.fx.nodes import Node, is_aten_call, is_item, op_name
from fuselens.fx.views import VIEWS


def is_view(node: Node) -> bool:
    """Whether the node is one of the views that Fuselens translates."""
    return op_name(node.args[0] if is_item(node) else node) in VIEWS


def viewed_by(node: Node) -> Node:
    """The node whose memory a chain of views leads to."""
    while is_view(node):
        node = node.args[0]
    return node


def may_alias_operand(node: Node) -> bool:
    """It is true of any node without a schema, such as the graph's inputs and its output."""
    return not is_aten_call(node) or any(result.alias_info for result in node.target._schema.returns)


def escapes(node: Node) -> bool:
    """Whether the caller or an unknown view may reach the node's memory, or an op may depend on its storage."""
    return any(
        escapes(user) if is_view(user) else may_alias_operand(user) or "as_strided" in op_name(user)
        for user in node.users
    )
