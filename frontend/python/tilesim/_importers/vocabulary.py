"""ATen's operators by the kind of kernel that they run, with no final underscore."""

POINTWISE = {
    *(
        "add",
        "sub",
        "rsub",
        "mul",
        "div",
        "neg",
        "abs",
        "relu",
        "leaky_relu",
        "square",
        "pow",
        "clamp",
        "clamp_min",
    ),
    *(
        "clamp_max",
        "hardtanh",
        "maximum",
        "minimum",
        "where",
        "masked_fill",
        "addcmul",
        "addcdiv",
        "lerp",
        "sign",
    ),
    *(
        "dropout",
        "native_dropout",
        "threshold_backward",
        "batch_norm",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "tril",
        "triu",
    ),
}
TRANSCENDENTAL = {
    *("gelu", "silu", "tanh", "sigmoid", "exp", "log", "erf", "sqrt", "rsqrt", "reciprocal", "sin", "cos"),
    *("softplus", "mish", "elu", "gelu_backward", "silu_backward", "tanh_backward", "sigmoid_backward"),
}
REDUCTIONS = {
    "mean",
    "sum",
    "amax",
    "amin",
    "max",
    "min",
    "argmax",
    "var",
    "norm",
    "linalg_vector_norm",
    "all",
    "any",
}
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
