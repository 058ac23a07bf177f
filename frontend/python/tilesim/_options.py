"""Keyword arguments. Written by tools/generate.py, from the program's own tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, TypedDict

from ._objects import Hardware, Model
from ._values import StrPath, Value

if TYPE_CHECKING:
    from pandas import DataFrame


class _RunKernel(TypedDict, total=False):
    batch: SupportsFloat | str | None
    """Batch size, in sequences (default: 1)"""


class _RunServeKernel(TypedDict, total=False):
    seq: SupportsFloat | str | None
    """Tokens in each sequence: the new ones in a prefill; in decode, the context with the new token (default:
    1024)"""
    weight_dtype: str | None
    """Format of the weights (int4 for W4A16): fp32, tf32, fp16, bf16, fp8, int8, nvfp4, fp8_block, int4,
    mxfp4, fp6 (default: the config's, else --dtype)"""
    kv_dtype: str | None
    """Format of the KV cache: fp32, tf32, fp16, bf16, fp8, int8, nvfp4, int4, mxfp4, fp6 (default: the
    config's, else 16 bits)"""
    routing: str | None
    """How MoE tokens spread over the experts: uniform, balanced, typical or skewed (default: uniform)"""
    attention: str | None
    """Attention algorithm: flash (FlashAttention), or standard, which stores the scores (default: flash)"""
    window: SupportsFloat | str | None
    """Tokens in a sliding window on every layer, in place of the model's; 0 for none"""
    pattern: StrPath | None
    """Keys that each query visits: causal, dense, sinks:4+window:1024, strided:128,
    block_sparse:block=64:density=0.1, top_k:2048, or a JSON file of blocks"""
    fusion: bool | str | None
    """Kernel fusion, on or off: whether the stack's fusions are applied (default: on)"""
    tp: SupportsFloat | str | None
    """Tensor parallelism: devices that share each layer (default: 1)"""
    ep: SupportsFloat | str | None
    """Expert parallelism: devices of a pipeline stage that the experts are spread over (default: 1)"""
    dtype: str | None
    """Format of the matrix products' inputs (fp8 or int8 for W8A8): fp32, tf32, fp16, bf16, fp8, int8, nvfp4,
    mxfp4, fp6 (default: the config's, else bf16)"""
    launch: str | None
    """How kernels are launched: graph (CUDA graph), eager, or kernel for device time alone (default: the
    stack's)"""
    cache: str | None
    """State of the on-chip caches at the start: cold, or warm from a previous repeat (default: cold)"""
    clock_mhz: SupportsFloat | str | None
    """Locks the core clock at this many MHz"""
    sustained_s: SupportsFloat | str | None
    """Seconds for which the work repeats, which sets how far the power governor throttles"""
    detail: str | None
    """Level of detail: folded (a few cores stand for all), blocks, or steps (every load) (default: folded)"""
    place: str | Mapping[str, str | Mapping[str, float]] | None
    """Offloads weights, kv_cache, activations or optimizer to a slower memory tier, or pins them in a
    cache"""
    prefetch: Value | None
    """Size of the buffer in main memory that offloaded data is prefetched into; 0 for none (default: 256
    MiB)"""
    memory_reserve: Value | None
    """Device memory that the runtime keeps for itself (default: the stack's)"""
    stack: Value | None
    """The software: a preset (see stack list) or a TOML file"""
    stack_version: Value | None
    """The stack's release, where releases differ (default: the latest)"""
    system: Value | None
    """The interconnect: a preset (see system list), a TOML file or a SimGrid platform"""
    profile: Value | None
    """The device's fitted parameters: a preset (see profile list) or a file from calibrate"""


class _RunServe(TypedDict, total=False):
    out_len: SupportsFloat | str | None
    """Output tokens of each sequence in the generate phase (default: 128)"""
    kv_reserve: str | None
    """KV cache that a sliding-window layer keeps: its window, or the full context (default: window)"""
    pp: SupportsFloat | str | None
    """Pipeline parallelism: stages that the layers are divided among (default: 1)"""
    dp: SupportsFloat | str | None
    """Data parallelism: replicas that share the batch (default: 1)"""
    spare_experts: SupportsFloat | str | None
    """Redundant copies of the busiest experts (EPLB); more are added until ep divides the total (default:
    0)"""
    cp: SupportsFloat | str | None
    """Context parallelism: devices that share each sequence (default: 1)"""
    cp_method: str | None
    """Method of context parallelism: ring (ring attention) or all_to_all (Ulysses) (default: ring)"""


class RunOptions(_RunKernel, _RunServeKernel, _RunServe, total=False):
    layer: bool | str | None
    """Simulate only one layer, of the commonest kind, with its weights not yet cached"""
    requests: StrPath | DataFrame | Sequence[Mapping[str, Value]] | None
    """A mixed batch: a CSV file with seq and context for each sequence"""
    phase: str | None
    """Prefill, decode (one token), generate (a prefill and its decodes) or train (one step) (default:
    prefill)"""
    context: SupportsFloat | str | None
    """Tokens of each sequence that are already in the KV cache before a prefill (default: 0)"""
    images: SupportsFloat | str | None
    """Images in each prompt; their tokens are added to seq (default: 0)"""
    image_size: SupportsFloat | str | None
    """Side of each image in pixels; 0 for the model's own size, or else 1024 (default: 0)"""
    logits: str | None
    """Positions for which the LM head computes logits: last, all or none (default: last)"""
    layer_index: SupportsFloat | str | None
    """Simulates only the layer with this index, counted from 0"""
    micro_batches: SupportsFloat | str | None
    """Micro-batches of each replica; 0 for the fastest number, or in pipelined training one per sequence
    (default: 0)"""
    zero: SupportsFloat | str | None
    """ZeRO stage: 1 shards the optimizer's state, 2 the gradients too, 3 the weights too (FSDP) (default:
    0)"""
    recompute: str | None
    """Activation recomputation (checkpointing): none, selective (attention's scores) or full (default:
    none)"""
    sequence_parallel: bool | str | None
    """Sequence parallelism, on or off: splits norms and residual adds by token over the tp devices (default:
    off)"""
    optimizer: str | None
    """The optimizer: adamw, with FP32 master weights and moments, or sgd (default: adamw)"""
    reduce_dtype: str | None
    """Format in which gradients are summed: bf16, fp16, fp32 (default: the weights')"""
    interleave: SupportsFloat | str | None
    """Virtual pipeline stages: chunks of the model on each pipeline stage (default: 1)"""
    train_tokens: SupportsFloat | str | None
    """Tokens in the whole training run, such as 15e12, to estimate its days and energy (default: 0)"""


class ServeOptions(_RunServeKernel, _RunServe, total=False):
    length_ratio: SupportsFloat | str | None
    """Prompt and output lengths are drawn uniformly from this share of seq and out_len up to all (default:
    1)"""
    concurrency: SupportsFloat | str | None
    """Closed-loop clients, each with one request at a time; with a rate, the most requests in flight"""
    stagger: bool | str | None
    """On or off: cuts each client's first output short, so equal requests do not run in lockstep (default:
    off)"""
    rate: SupportsFloat | str | None
    """Mean requests per second (QPS), which arrive at random"""
    burstiness: SupportsFloat | str | None
    """Shape of the gamma distribution of gaps between arrivals: 1 is Poisson, less is burstier (default:
    1)"""
    request_count: SupportsFloat | str | None
    """Requests to simulate; if not given, ten per client, 1000 with a rate, or all of a trace"""
    arrivals: StrPath | DataFrame | None
    """A trace of requests to replay, in the format of Azure, Mooncake, BurstGPT or Vidur"""
    speed_up: SupportsFloat | str | None
    """Factor by which the trace of arrivals is sped up (default: 1)"""
    shared_prefix: SupportsFloat | str | None
    """Tokens at the start of each prompt that other prompts have too (default: 0)"""
    prefix_count: SupportsFloat | str | None
    """Number of different shared prefixes among the prompts (default: 1)"""
    seed: SupportsFloat | str | None
    """Random seed of the requests' lengths and arrivals (default: 0)"""
    max_batch: SupportsFloat | str | None
    """Most requests that each data-parallel rank runs at once, like vLLM's max_num_seqs (default: the
    stack's)"""
    max_batch_tokens: SupportsFloat | str | None
    """Most tokens in a step, and so the chunk size of chunked prefill (default: the stack's)"""
    memory_fraction: SupportsFloat | str | None
    """Share of device memory that the engine may use, like vLLM's gpu_memory_utilization (default: the
    stack's)"""
    kv_tokens: SupportsFloat | str | None
    """Tokens that each rank's KV cache holds, in place of the memory fraction"""
    prefix_cache: bool | str | None
    """Prefix caching, on or off: reuses the KV cache of prompts that begin alike (default: the stack's)"""
    draft_tokens: SupportsFloat | str | None
    """Tokens that speculative decoding drafts in each step; 0 for no speculation (default: 0)"""
    accept_length: SupportsFloat | str | None
    """Mean tokens that a step of speculative decoding yields, with the target model's own"""
    drafter: StrPath | Model | Mapping[str, Any] | None
    """Draft model for speculative decoding, such as EAGLE; if not given, the model's MTP layer"""
    replicas: SupportsFloat | str | None
    """Copies of the model, each with the whole parallel layout, behind a router (default: 1)"""
    router: str | None
    """How requests choose a replica: least_loaded, round_robin, or prefix (where it is cached) (default:
    least_loaded)"""
    prefill_replicas: SupportsFloat | str | None
    """Replicas in a separate prefill pool (disaggregated serving); the others then only decode (default:
    0)"""
    prefill_tp: SupportsFloat | str | None
    """Tensor parallelism of the prefill pool; given no degree, it has the decode pool's layout"""
    prefill_dp: SupportsFloat | str | None
    """Data parallelism of the prefill pool"""
    prefill_ep: SupportsFloat | str | None
    """Expert parallelism of the prefill pool"""
    prefill_hw: StrPath | Hardware | None
    """Device of the prefill pool, if it differs from the decode pool's"""
    max_ttft: Value | None
    """Limit (SLO) on the time to first token (TTFT), such as 500ms"""
    max_tpot: Value | None
    """Limit (SLO) on the time per output token (TPOT), such as 30ms"""
    lifetime_years: SupportsFloat | str | None
    """Years over which a chip's cost is spread, for the cost per token (default: 4)"""
    usd_per_kwh: SupportsFloat | str | None
    """Price of electricity in dollars per kWh, for the cost per token (default: 0.1)"""
    metric: str | None
    """Time by which servers are compared: latency, ttft, tpot, or token for 1 / throughput (default:
    latency)"""
    step_cache: bool | str | None
    """On reuses the times of similar steps; off simulates every step, which is slower (default: on)"""


class KernelOptions(_RunKernel, _RunServeKernel, total=False):
    parameters: Value | None
    """Number of parameters"""
    rows: Value | None
    """Number of rows, usually tokens"""
    cols: Value | None
    """Width of an output row"""
    heads: Value | None
    """Query heads"""
    head_dim: Value | None
    """Width of a query or key"""
    state_dim: Value | None
    """State size, the width of B and C"""
    groups: Value | None
    """Groups of heads, each of which shares one B and C"""
    chunk: Value | None
    """Tokens in each chunk of a prefill's scan"""
    state_dtype: Value | None
    """Format of the state: fp32, bf16 or fp16"""
    key_heads: Value | None
    """Query and key heads"""
    key_dim: Value | None
    """Width of a query or key"""
    value_dim: Value | None
    """Width of a value"""
    gate: Value | None
    """Whether the state decays per head, or per key channel as in KDA"""
    channels: Value | None
    """Width of a token"""
    taps: Value | None
    """Kernel size, in tokens"""
    exchange: Value | None
    """DeepEP's low_latency or bulk kernels, all_to_all, or auto for the engine's choice"""
    devices: Value | None
    """Devices that take part"""
    nodes: Value | None
    """Nodes that the devices must span, as a check on the system, or 0 for any"""
    tokens: Value | None
    """Tokens that enter the layer"""
    hidden: Value | None
    """Hidden size"""
    experts: Value | None
    """Number of routed experts"""
    top_k: Value | None
    """Scores that each query keeps"""
    comm_cores: Value | None
    """Cores (SMs) that the bulk kernels occupy, or 0 for the stack's number"""
    bytes: Value | None
    """Bytes moved, counting both reads and writes"""
    intermediate: Value | None
    """Intermediate size of one expert"""
    gated: Value | None
    """An expert has a gate projection"""
    tile_m: Value | None
    """Rows of a block's tile; for attention, query rows"""
    tile_n: Value | None
    """Columns of a block's tile; for attention, keys in each iteration of the main loop"""
    tile_k: Value | None
    """Depth that a GEMM covers in each iteration of its main loop"""
    stages: Value | None
    """Iterations of the main loop that are buffered in SMEM"""
    split: Value | None
    """Split-K or split-KV factor: blocks that share one tile's reduction"""
    cluster: Value | None
    """Blocks in a thread block cluster, which load a shared operand once"""
    raster: Value | None
    """Rows of tiles in one band of the launch order"""
    stream_k: Value | None
    """Stream-K: shares out the last waves by main-loop iterations, not by tiles"""
    q_len: Value | None
    """New tokens of each sequence"""
    kv_len: Value | None
    """Context of each sequence, with the new tokens"""
    kv_heads: Value | None
    """Key and value heads"""
    causal: Value | None
    """Applies a causal mask"""
    absorbed: Value | None
    """MLA's absorbed form, in which all heads attend to the cached latent"""
    kv_lora_rank: Value | None
    """Width of MLA's cached latent"""
    qk_nope_dim: Value | None
    """Width of the part of a key that is not rotated"""
    qk_rope_dim: Value | None
    """Width of the rotated part of a key"""
    v_dim: Value | None
    """Width of a head's value"""
    split_keys: Value | None
    """On splits a query's keys among blocks, as decode kernels do"""
    m: Value | None
    """Rows of the input"""
    n: Value | None
    """Columns of the output"""
    k: Value | None
    """Inner dimension, which is summed over"""


class StudyOptions(RunOptions, ServeOptions, KernelOptions, total=False):
    samples: SupportsFloat | str | None
    """Draw this many random points, in place of every combination"""
    area_mm2: SupportsFloat | str | None
    """The die area that --hold-area keeps (default: the baseline's)"""
    keep_mappings: bool | str | None
    """Keep the baseline's tiles, in place of tiling for each point"""
    objectives: str | Sequence[str] | None
    """Columns that define the Pareto front, with max: or min: where in doubt (default: time, energy and area,
    and the rate where the work varies)"""
