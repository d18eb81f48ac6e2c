"""Reads the comments above a kernel of Inductor's, which list the ATen ops that went into it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from fuselens.dumps.recording import MAX_AXES, UNKNOWN_SIZE, Op

# Each dtype's name in a comment and in `torch`, and its name in a Report.
_DTYPE_NAMES = (
    *(("b8", "bool", "Bool"), ("i32", "int32", "Int32"), ("i64", "int64", "Int"), ("u64", "uint64", "UInt64")),
    *(("f16", "float16", "Half"), ("bf16", "bfloat16", "BFloat16"), ("f32", "float32", "Float")),
    *(("f64", "float64", "Double"), ("c64", "complex64", "ComplexFloat"), ("c128", "complex128", "ComplexDouble")),
    *(("f8e4m3fn", "float8_e4m3fn", "Float8_e4m3fn"), ("f8e5m2", "float8_e5m2", "Float8_e5m2")),
)
DTYPES = {spelling: names[-1] for names in _DTYPE_NAMES for spelling in names[:-1]}
_KINDS = {
    **dict.fromkeys(("view", "reshape", "_unsafe_view", "squeeze", "unsqueeze", "as_strided"), "reshape"),
    **dict.fromkeys(("slice", "select", "split", "split_with_sizes"), "slice"),
    **dict.fromkeys(("clone", "copy", "copy_", "alias", "inductor_force_stride_order"), "set"),
    **dict.fromkeys(("mm", "bmm", "addmm", "baddbmm"), "matmul"),
    **{"convert_element_type": "cast", "expand": "broadcast", "constant_pad_nd": "pad", "amax": "max", "amin": "min"},
    **{"index": "gather", "embedding": "gather", "inductor_random": "uniform"},
}
_NODE = re.compile(
    r'# +%(?P<name>\w+) ?: (?:Tensor "(?P<dtype>\w+)\[(?P<shape>[^\]"]*)\][^"]*")?(?:Tensor )?(?:\[\S*\])? ?= '
    r"(?P<how>PlaceHolder|call_function)\[target=(?P<target>[\w.]+)\](?P<arguments>.*)"
)
_MAPPING = re.compile(r"# +(\w+) => ([\w, ]+)")
_HEADINGS = ("# Source node to ATen node mapping:", "# Graph fragment:")
SOURCE_NODES = re.compile(r" *# (?:[\w ]{1,24} )?Source Nodes: \[([\w, ]*)\](?:, Original ATen: \[([\w., ]*)\])?")


@dataclass
class Fragment:
    """`ops` still name their operands as the comments do, which is not always by an op."""

    ops: list[Op] = field(default_factory=list)
    loaded: list[Op] = field(default_factory=list)
    stored: list[str] = field(default_factory=list)
    # The name of the source graph's node from which each ATen node came.
    sources: dict[str, str] = field(default_factory=dict)

    def read(self, line: str) -> bool:
        """Returns whether the line was understood."""
        if node := _NODE.fullmatch(line):
            (self.loaded if node["how"] == "PlaceHolder" else self.ops).append(_op_of(node))
        elif mapping := _MAPPING.fullmatch(line):
            self.sources.update(dict.fromkeys(names_in(mapping[2]), mapping[1]))
        elif re.fullmatch(r"# +return [%\w,]*", line):
            self.stored = re.findall(r"%(\w+)", line)
        else:
            return line in _HEADINGS or SOURCE_NODES.fullmatch(line) is not None
        return True


def names_in(listing: str) -> list[str]:
    return re.findall(r"[\w.]+", listing)


def kind_of(target: str) -> str:
    """`target` is as in "torch.ops.aten.add.Tensor" or "extern_kernels.mm"."""
    parts = target.removeprefix("torch.ops.").split(".")
    name = parts[1] if len(parts) > 1 else parts[0]
    return _KINDS.get(name, name or "unknown")


def sizes_in(listing: str) -> tuple[int, ...] | None:
    entries = [entry.strip() for entry in listing.split(",") if entry.strip()]
    sizes = tuple(int(entry) if re.fullmatch(r"[0-9]{1,15}", entry) else UNKNOWN_SIZE for entry in entries)
    return sizes if len(sizes) <= MAX_AXES else None


def _op_of(node: re.Match[str]) -> Op:
    name, is_loaded = node["name"], node["how"] == "PlaceHolder"
    op = Op(name, "input" if is_loaded else kind_of(node["target"]), operands=re.findall(r"%(\w+)", node["arguments"]))
    if node["dtype"]:
        op.dtype, op.shape = DTYPES.get(node["dtype"]), sizes_in(node["shape"])
    arguments = node["arguments"].removeprefix("(args = (").partition("), kwargs = ")[0].replace("%", "").rstrip(",")
    op.text = f"{name} = input" if is_loaded else f"{name} = {node['target'].removeprefix('torch.ops.')}({arguments})"
    # FX numbers the nodes of one target in the graph's order.
    op.rank = int(suffix[1]) if (suffix := re.search(r"_([0-9]{1,9})$", name)) else 0
    return op
