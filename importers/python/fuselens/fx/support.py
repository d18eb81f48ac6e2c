"""Decides which nodes Fuselens takes, and gives the reason for each one that is left to PyTorch."""

from __future__ import annotations

import re
from typing import Any

import torch

from fuselens.errors import BAD_INPUT, FuselensError
from fuselens.fx.attention import ATTENTION, outruns_pytorch
from fuselens.fx.builder import Unsupported
from fuselens.fx.epilogues import EpilogueJudge
from fuselens.fx.nodes import (
    SYMBOLIC_NUMBERS,
    TYPE_NAMES,
    Node,
    is_aten_call,
    is_host_scalar,
    op_name,
    value_of,
)
from fuselens.fx.products import PRODUCTS
from fuselens.fx.symbols import Symbols
from fuselens.fx.translation import (
    COPY_INTO_INPUT,
    Region,
    is_elementwise,
    operands_of,
    results_of,
    stored_strides,
    translate,
    translator_of,
)
from fuselens.fx.views import VIEWS

# Patterns of the ops that PyTorch does at least as fast, since nothing could be fused with them.
_LIBRARY_REASONS = {
    r"(add|b|badd|addb|_scaled_|_int_|_grouped_)?mm|(add)?mv|v?dot": "cuBLAS computes matrix products.",
    r".*convolution.*": "cuDNN computes convolutions on tensor cores.",
    r"_cudnn_rnn(_backward)?": "cuDNN computes all the layers and time steps of an RNN in one call.",
    r"_foreach_(norm|max)": "PyTorch reduces all these tensors in one launch.",
    r".*attention.*": "PyTorch's attention kernels never store the matrix of scores.",
    r"embedding_dense_backward|(_unsafe_)?index_(put|add|copy)|scatter(_add|_reduce)?": (
        "A scatter needs a kernel of its own, so Fuselens could fuse nothing with it."
    ),
    r"sort|topk|cum(sum|prod|max|min)": (
        "A sort or a scan needs a kernel of its own, so Fuselens could fuse nothing with it."
    ),
}
# These ops read only the values of an operand, so that one's traced layout need not be reproduced.
_IGNORE_LAYOUTS = ("aten.slice_scatter.default", "aten.select_scatter.default", "aten.copy.default", COPY_INTO_INPUT)


def reason_to_leave_tensor(tensor: Any, device_type: str) -> str:
    """Why no fusion can read or write such a tensor. The text is empty if one can."""
    if tensor.device.type != device_type:
        return f"Its tensors are on {tensor.device}, and Fuselens runs on {device_type}."
    if tensor.dtype not in TYPE_NAMES:
        return f"Fuselens does not fuse ops on {tensor.dtype}."
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_neg() or tensor._is_zerotensor():
        return "Fuselens reads only tensors that lie in memory as their strides say."
    return ""


class Support:
    def __init__(self, symbols: Symbols, device: Any) -> None:
        self._symbols = symbols
        self._device = device
        # Layers repeat, so each op is tried once for each set of arguments.
        self._tried: dict[str, str] = {}
        self._epilogues = EpilogueJudge(symbols, device, self._can_follow_product)

    @property
    def in_attention(self) -> set[Node]:
        """Among the nodes asked about so far, those of spelled-out attention that becomes one kernel."""
        return self._epilogues.in_attention

    def reason_to_leave(self, node: Node) -> str:
        """A sentence for users. It is empty if Fuselens takes the node."""
        if translator_of(node) is None or (op_name(node) in PRODUCTS and not self._takes_product(node)):
            return _reason_for_op(node)
        if op_name(node) in ATTENTION and not outruns_pytorch(node):
            return _reason_for_op(node)
        return self._reason_for_call(node)

    def _can_follow_product(self, node: Node) -> bool:
        return op_name(node) not in PRODUCTS and op_name(node) not in ATTENTION and not self.reason_to_leave(node)

    def _takes_product(self, node: Node) -> bool:
        """Wider types stay with PyTorch, whose settings say whether they may use TF32."""
        is_narrow = value_of(node).dtype in (torch.float16, torch.bfloat16)
        return is_narrow and not self._reason_for_call(node) and self._epilogues.gains_from_fusing(node)

    def _reason_for_call(self, node: Node) -> str:
        results = results_of(node)
        reasons = [
            *(self._reason_for_result(result) for result in results),
            *(self._reason_for_operand(node, operand) for operand in operands_of(node)),
        ]
        return next(filter(None, reasons), "") or self._reason_for_layout(node, results[0]) or self._try(node)

    def _reason_for_tensor(self, tensor: Any) -> str:
        if not isinstance(tensor, torch.Tensor):
            return "It does not compute on tensors."
        if reason := reason_to_leave_tensor(tensor, self._device.type):
            return reason
        if tensor.device != self._device:
            return f"Its tensors are on {tensor.device}, and the graph's fusions run on {self._device}."
        return "" if self._symbols.knows_layout(tensor) else "Its sizes depend on the values of a tensor."

    def _reason_for_result(self, tensor: Any) -> str:
        return self._reason_for_tensor(tensor) or ("Its result is empty." if 0 in self._symbols.sizes(tensor) else "")

    def _reason_for_operand(self, node: Node, operand: Node) -> str:
        traced = value_of(operand)
        if self._symbols.is_constant(operand):
            return ""
        if isinstance(traced, SYMBOLIC_NUMBERS):
            return "" if is_elementwise(node) else "One of its arguments is a number that may change on every call."
        if is_elementwise(node) and is_host_scalar(traced) and traced.dtype in TYPE_NAMES:
            return ""
        if reason := self._reason_for_tensor(traced):
            return reason
        is_empty = 0 in self._symbols.sizes(traced) and op_name(node) != "aten.cat.default"
        return "One of its operands is empty." if is_empty else ""

    def _reason_for_layout(self, node: Node, result: Any) -> str:
        if op_name(node) in VIEWS:
            return ""
        sizes, strides = self._symbols.sizes(result), self._symbols.strides(result)
        axes = list(zip(sizes, strides, stored_strides(sizes, strides), strict=True))
        if op_name(node) == COPY_INTO_INPUT:
            repeats_memory = any(size > 1 and stride == 0 for size, stride, _ in axes)
            return "It writes to a tensor whose elements share memory." if repeats_memory else ""
        offset = result.storage_offset()
        starts_at_zero = self._symbols.knows(offset) and self._symbols.resolve(offset) == 0
        is_dense = starts_at_zero and all(size == 1 or stride == stored for size, stride, stored in axes)
        if is_dense or all(op_name(user) in _IGNORE_LAYOUTS and user.args[0] is not node for user in node.users):
            return ""
        return "Its result has gaps in memory."

    def _try(self, node: Node) -> str:
        key = repr((op_name(node), torch.fx.node.map_arg((node.args, node.kwargs), self._signature_of)))
        if key not in self._tried:
            inputs = [operand for operand in operands_of(node) if not self._symbols.is_constant(operand)]
            try:
                translate(Region([node], inputs, []), self._symbols.as_hints(), self._device.type)
                self._tried[key] = ""
            except Unsupported as refusal:
                self._tried[key] = str(refusal)
            except FuselensError as error:
                if error.kind != BAD_INPUT:
                    raise
                self._tried[key] = f"The engine does not take it ({error.message})."
        return self._tried[key]

    def _signature_of(self, operand: Node) -> Any:
        traced = value_of(operand)
        if isinstance(traced, torch.Tensor):
            return traced.dtype, traced.device.type, tuple(traced.shape)
        return traced


def _reason_for_op(node: Node) -> str:
    if not is_aten_call(node):
        return "It is not a tensor op that Fuselens can see into."
    if node.target.namespace not in ("aten", "prims"):
        return "It is a custom op, which Fuselens cannot see into."
    name = node.target.overloadpacket.__name__
    if re.fullmatch(r"(add|b|badd|addb)?mm", name) and value_of(node).dtype == torch.float32:
        return "cuBLAS computes float32 products, on tensor cores only where TF32 is allowed."
    reasons = (reason for pattern, reason in _LIBRARY_REASONS.items() if re.fullmatch(pattern, name))
    return next(reasons, "Fuselens has no translation for this op.")
