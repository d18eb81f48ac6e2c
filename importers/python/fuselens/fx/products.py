"""ATen's matrix products. A fusion takes one only where `support.py` expects a gain from fusing the ops after it."""

from __future__ import annotations

from fuselens.fx.builder import Builder, Translator, Unsupported
from fuselens.recorder.recording import Value


def _product(builder: Builder, left: Value, right: Value) -> Value:
    return builder.record("matmul", left, right)


def _product_with_bias(builder: Builder, bias: Value, left: Value, right: Value, **scales: float) -> Value:
    if builder.sizes(bias) != builder.result_sizes[-1:] or any(scale != 1 for scale in scales.values()):
        raise Unsupported("Fuselens adds only an unscaled bias, with one value for each column.")
    return builder.record("linear", left, builder.permute(right, [1, 0]), bias)


PRODUCTS: dict[str, Translator] = {
    "aten.mm.default": _product,
    "aten.bmm.default": _product,
    "aten.addmm.default": _product_with_bias,
}
