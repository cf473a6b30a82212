"""DINOv2-small (Oquab et al., 2023) as an ONNX graph with 8-bit matrix products, built from its published weights.

Weights are signed bytes where the processor multiplies those exactly. Without VNNI, x86 adds pairs of such products in
16 bits, which saturates. There the same weights are given as unsigned bytes, which is slower and gives the same sums.
"""

from collections.abc import Mapping

import numpy as np
import onnx

PATCH = 14  # pixels
WIDTH = 384  # channels

_LARGEST_WEIGHT = 127
_LAYERS, _HEADS = 12, 6
_PIXEL_MEAN, _PIXEL_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

_GRAPH = """
<ir_version: 8, opset_import: ["" : 18, "com.microsoft" : 1]>
dinov2 (uint8[1, patches, 588] pixels, float[1, patches, 384] positions) => (float[1, tokens, 384] features) {{
    embedded = com.microsoft.MatMulIntegerToFloat (pixels, embed_high, one, embed_scale, , weight_zero)
    finer = com.microsoft.MatMulIntegerToFloat (pixels, embed_low, fine, embed_scale, , weight_zero)
    patches_sum = Add (embedded, finer)
    placed = Add (patches_sum, positions)
    x_0 = Concat <axis = 1> (class_token, placed)
    {layers}
    features = LayerNormalization <epsilon = 1e-6> (x_12, last_gain, last_shift)
}}
"""
_LAYER = """
    normed_# = LayerNormalization <epsilon = 1e-6> (x_#, norm1_gain_#, norm1_shift_#)
    bytes_#, step_#, zero_# = DynamicQuantizeLinear (normed_#)
    query_# = com.microsoft.MatMulIntegerToFloat (bytes_#, query_w_#, step_#, query_s_#, zero_#, weight_zero, query_b_#)
    key_# = com.microsoft.MatMulIntegerToFloat (bytes_#, key_w_#, step_#, key_s_#, zero_#, weight_zero, key_b_#)
    value_# = com.microsoft.MatMulIntegerToFloat (bytes_#, value_w_#, step_#, value_s_#, zero_#, weight_zero, value_b_#)
    attended_# = com.microsoft.MultiHeadAttention <num_heads = {heads}> (query_#, key_#, value_#)
    mixed_# = com.microsoft.DynamicQuantizeMatMul (attended_#, mix_w_#, mix_s_#, weight_zero, mix_b_#)
    y_# = Add (x_#, mixed_#)
    renormed_# = LayerNormalization <epsilon = 1e-6> (y_#, norm2_gain_#, norm2_shift_#)
    wide_# = com.microsoft.DynamicQuantizeMatMul (renormed_#, up_w_#, up_s_#, weight_zero, up_b_#)
    active_# = com.microsoft.Gelu (wide_#)
    narrow_# = com.microsoft.DynamicQuantizeMatMul (active_#, down_w_#, down_s_#, weight_zero, down_b_#)
    x_{next} = Add (y_#, narrow_#)
"""


def build_graph(weights: Mapping[str, np.ndarray], *, signed: bool) -> bytes:
    """Return the serialised graph, from the arrays of the model's safetensors file.

    Its inputs are each patch's bytes by row, column and colour, and the result of `position_table` resized to the
    patches. Its output is the class token and then the patches, after the last layer.
    """
    arrays = _embedding(weights)
    arrays |= {"last_gain": weights["layernorm.weight"], "last_shift": weights["layernorm.bias"]}
    for layer in range(_LAYERS):
        prefix = f"encoder.layer.{layer}."
        own = {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}
        arrays |= {f"{name}_{layer}": array for name, array in _layer(own).items()}
    arrays["weight_zero"] = np.array(0, np.int8)
    if not signed:
        arrays |= {
            name: array.view(np.uint8) ^ np.uint8(128) for name, array in arrays.items() if array.dtype == np.int8
        }
    layers = (_LAYER.format(heads=_HEADS, next=layer + 1).replace("#", str(layer)) for layer in range(_LAYERS))
    model = onnx.parser.parse_model(_GRAPH.format(layers="".join(layers)))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model.SerializeToString()


def product_graph() -> bytes:
    """Return a graph that multiplies a row of 64 bytes by 64 of the largest signed weight, to test for saturation."""
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18]>
        product (uint8[1, 64] row) => (int32[1, 1] total) { total = MatMulInteger (row, weights) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((64, 1), _LARGEST_WEIGHT, np.int8), "weights"))
    return model.SerializeToString()


def position_table(weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return what is added to each patch's embedding in an image of 37 × 37 patches: (37, 37, WIDTH)."""
    kernels = weights["embeddings.patch_embeddings.projection.weight"]
    bias = weights["embeddings.patch_embeddings.projection.bias"] - kernels.sum(axis=(2, 3)) @ (
        _PIXEL_MEAN / _PIXEL_DEVIATION
    )
    return (weights["embeddings.position_embeddings"][0, 1:] + bias).reshape(37, 37, WIDTH).astype(np.float32)


def _embedding(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The patch embedding of raw bytes. It is sensitive to rounding, so a second product adds what the first lost."""
    kernels = weights["embeddings.patch_embeddings.projection.weight"] / (255 * _PIXEL_DEVIATION[:, None, None])
    matrix = kernels.transpose(2, 3, 1, 0).reshape(-1, WIDTH)
    high, scales = _quantised(matrix)
    fine = 1 / (2 * _LARGEST_WEIGHT)
    return {
        "embed_high": high,
        "embed_low": np.rint((matrix / scales - high) / fine).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT).astype(np.int8),
        "embed_scale": scales,
        "one": np.array(1, np.float32),
        "fine": np.array(fine, np.float32),
        "class_token": weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1],
    }


def _layer(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One transformer block's arrays. Each layer scale is folded into the product before it."""
    arrays = {f"{norm}_gain": weights[f"{norm}.weight"] for norm in ("norm1", "norm2")}
    arrays |= {f"{norm}_shift": weights[f"{norm}.bias"] for norm in ("norm1", "norm2")}
    products = {name: (f"attention.attention.{name}", np.float32(1)) for name in ("query", "key", "value")}
    for name, (source, scale) in (
        products
        | {
            "mix": ("attention.output.dense", weights["layer_scale1.lambda1"]),
            "up": ("mlp.fc1", np.float32(1)),
            "down": ("mlp.fc2", weights["layer_scale2.lambda1"]),
        }
    ).items():
        arrays[f"{name}_w"], arrays[f"{name}_s"] = _quantised(weights[f"{source}.weight"].T * scale)
        arrays[f"{name}_b"] = weights[f"{source}.bias"] * scale
    return arrays


def _quantised(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix as int8, and the float32 scale of each column."""
    scales = (np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT + 1e-20).astype(np.float32)
    return np.ascontiguousarray(np.rint(matrix / scales), np.int8), scales
