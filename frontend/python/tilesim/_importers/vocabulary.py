"""ATen's operators by the kind of kernel that they run. Only a view keeps its final underscore."""


def _names(text: str) -> set[str]:
    return set(text.split())


POINTWISE = _names(
    "add sub rsub mul div neg abs relu leaky_relu square pow clamp clamp_min clamp_max hardtanh maximum "
    "minimum where masked_fill addcmul addcdiv lerp sign dropout native_dropout threshold_backward "
    "batch_norm eq ne lt le gt ge tril triu"
)
TRANSCENDENTAL = _names(
    "gelu silu tanh sigmoid exp log erf sqrt rsqrt reciprocal sin cos softplus mish elu gelu_backward "
    "silu_backward tanh_backward sigmoid_backward"
)
REDUCTIONS = _names("mean sum amax amin max min argmax var norm linalg_vector_norm all any")
GATHERS = {"embedding", "index_select", "index", "gather"}
ROW_OPS = {
    **dict.fromkeys(("layer_norm", "native_layer_norm", "group_norm", "native_group_norm"), "layernorm"),
    **dict.fromkeys(("rms_norm", "_fused_rms_norm"), "rmsnorm"),
    **dict.fromkeys(("softmax", "_softmax", "_safe_softmax", "log_softmax", "_log_softmax"), "softmax"),
}
COLLECTIVES = {
    "all_reduce": "all_reduce",
    "all_gather_into_tensor": "all_gather",
    "reduce_scatter_tensor": "reduce_scatter",
    "all_to_all_single": "all_to_all",
}

# These launch nothing.
VIEWS = _names(
    "view _unsafe_view view_as unflatten squeeze unsqueeze t transpose permute numpy_T mT swapaxes "
    "movedim expand expand_as broadcast_to slice select narrow alias detach detach_ as_strided unfold "
    "lift_fresh_copy wait_tensor split split_with_sizes chunk unbind tensor_split"
)
# These copy only what is not in their order or format already.
RELAYOUTS = {"reshape", "reshape_as", "flatten", "contiguous", "clone"}
CASTS = {"to", "_to_copy", "type_as"}
REPEATS = {"repeat", "repeat_interleave"}
MOVES = {"cat", "stack", "pad", "repeat", "copy", "roll", "flip"}

# The beginnings of the names of those whose products the graph does not show.
OPAQUE = _names(
    "lstm gru rnn _native_multi_head _transformer_encoder _grouped_mm bilinear fft linalg_inv tensordot cdist"
)
