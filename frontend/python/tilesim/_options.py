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
    """Sequences (default: 1)"""


class _RunServeKernel(TypedDict, total=False):
    seq: SupportsFloat | str | None
    """Prefill: new tokens a sequence; decode: its context, with the new token (default: 1024)"""
    weight_dtype: str | None
    """Format of the weights: fp32, tf32, fp16, bf16, fp8, int8, nvfp4, fp8_block, int4, mxfp4, fp6 (default:
    the config's, else --dtype)"""
    kv_dtype: str | None
    """Format of the KV cache: fp32, tf32, fp16, bf16, fp8, int8, nvfp4, int4, mxfp4, fp6 (default: the
    config's, else 16 bits)"""
    routing: str | None
    """How tokens choose experts: uniform, balanced, typical or skewed (default: uniform)"""
    attention: str | None
    """Flash or standard (default: flash)"""
    window: SupportsFloat | str | None
    """A sliding window on every layer, in place of the model's; 0 for none"""
    pattern: StrPath | None
    """Keys that each query visits: causal, dense, sinks:4+window:1024, strided:128,
    block_sparse:block=64:density=0.1, top_k:2048, or a JSON file of blocks"""
    fusion: bool | str | None
    """On or off (default: on)"""
    tp: SupportsFloat | str | None
    """Tensor parallel: devices that share each layer (default: 1)"""
    ep: SupportsFloat | str | None
    """Expert parallel: of a stage's devices, those that the experts are spread over (default: 1)"""
    dtype: str | None
    """Format of the activations in products: fp32, tf32, fp16, bf16, fp8, int8, nvfp4, mxfp4, fp6 (default:
    the config's, else bf16)"""
    launch: str | None
    """Graph, eager, or kernel for device time alone (default: the stack's)"""
    cache: str | None
    """Cold, or warm from the last repeat (default: cold)"""
    clock_mhz: SupportsFloat | str | None
    """The core clock, where it is pinned"""
    sustained_s: SupportsFloat | str | None
    """Seconds for which the work is repeated, which the power governor has to act in"""
    detail: str | None
    """Folded, blocks or steps (default: folded)"""
    place: str | Mapping[str, str | Mapping[str, float]] | None
    """Keeps weights, kv_cache or activations in a tier, or pins them in a cache"""
    prefetch: Value | None
    """The buffer in main memory that tiers are copied to ahead of use; 0 for none (default: 256 MiB)"""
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
    """Tokens that generate makes (default: 128)"""
    kv_reserve: str | None
    """A windowed layer holds its window, or the full context (default: window)"""
    pp: SupportsFloat | str | None
    """Pipeline stages (default: 1)"""
    dp: SupportsFloat | str | None
    """Data parallel: replicas that share the batch (default: 1)"""
    spare_experts: SupportsFloat | str | None
    """Copies of the busiest experts; more are added until ep divides all (default: 0)"""
    cp: SupportsFloat | str | None
    """Context parallel: devices that share each sequence (default: 1)"""
    cp_method: str | None
    """Ring passes keys round; all_to_all trades tokens for heads (default: ring)"""


class RunOptions(_RunKernel, _RunServeKernel, _RunServe, total=False):
    layer: bool | str | None
    """One layer of the commonest kind, with cold weights"""
    requests: StrPath | DataFrame | Sequence[Mapping[str, Value]] | None
    """A mixed batch: a CSV file with seq and context for each sequence"""
    phase: str | None
    """Prefill, decode, generate, or train for a whole step with its update (default: prefill)"""
    context: SupportsFloat | str | None
    """Tokens already cached before a prefill (default: 0)"""
    images: SupportsFloat | str | None
    """In each prompt; their tokens are added to seq (default: 0)"""
    image_size: SupportsFloat | str | None
    """Pixels a side; 0 for the model's own, or else 1024 (default: 0)"""
    logits: str | None
    """Positions that the head runs on: last, all or none (default: last)"""
    layer_index: SupportsFloat | str | None
    """One layer alone, counted from 0"""
    micro_batches: SupportsFloat | str | None
    """Of each replica; 0 for the fastest number, or in training one for each sequence of a pipeline (default:
    0)"""
    zero: SupportsFloat | str | None
    """What replicas shard: 1 the optimizer's state, 2 gradients too, 3 weights too, as FSDP does (default:
    0)"""
    recompute: str | None
    """None; selective, for attention's scores; or full (default: none)"""
    sequence_parallel: bool | str | None
    """On divides norms and residual adds by token among tp (default: off)"""
    optimizer: str | None
    """Adamw, with FP32 master weights and moments, or sgd (default: adamw)"""
    reduce_dtype: str | None
    """Format in which gradients are summed: bf16, fp16, fp32 (default: the weights')"""
    interleave: SupportsFloat | str | None
    """Chunks of the model on each pipeline stage (default: 1)"""
    train_tokens: SupportsFloat | str | None
    """Of the whole course, such as 15e12, for its days and energy (default: 0)"""


class ServeOptions(_RunServeKernel, _RunServe, total=False):
    length_ratio: SupportsFloat | str | None
    """Seq and out_len are drawn evenly from this share of themselves up to the whole (default: 1)"""
    concurrency: SupportsFloat | str | None
    """Clients that each send a request when their last has ended; with a rate, the most under way"""
    stagger: bool | str | None
    """On cuts each client's first output short, so that equal requests do not run in lockstep (default:
    off)"""
    rate: SupportsFloat | str | None
    """Requests a second, which arrive at random"""
    burstiness: SupportsFloat | str | None
    """The shape of the gaps' gamma law: 1 is Poisson, and less is burstier (default: 1)"""
    request_count: SupportsFloat | str | None
    """Requests in all; without it, ten for each client, 1000 at a rate, or a file's"""
    arrivals: StrPath | DataFrame | None
    """A trace of requests, as Azure, Mooncake, BurstGPT or Vidur publish them"""
    speed_up: SupportsFloat | str | None
    """Plays that trace so many times as fast (default: 1)"""
    shared_prefix: SupportsFloat | str | None
    """Tokens at the start of each prompt that other prompts have too (default: 0)"""
    prefix_count: SupportsFloat | str | None
    """Different prefixes of that kind (default: 1)"""
    seed: SupportsFloat | str | None
    """Of the lengths and arrivals (default: 0)"""
    max_batch: SupportsFloat | str | None
    """Most running requests of each rank (default: the stack's)"""
    max_batch_tokens: SupportsFloat | str | None
    """Most tokens in a step, and so the size of a chunk of a prompt (default: the stack's)"""
    memory_fraction: SupportsFloat | str | None
    """The engine's own memory setting (default: the stack's)"""
    kv_tokens: SupportsFloat | str | None
    """The size of each rank's KV cache, in place of that"""
    prefix_cache: bool | str | None
    """On or off (default: the stack's)"""
    draft_tokens: SupportsFloat | str | None
    """That speculative decoding drafts for each step (default: 0)"""
    accept_length: SupportsFloat | str | None
    """Tokens that such a step yields on average, its own included"""
    drafter: StrPath | Model | Mapping[str, Any] | None
    """The model that drafts, if not the model's own MTP layer"""
    replicas: SupportsFloat | str | None
    """Copies of the layout, behind a router (default: 1)"""
    router: str | None
    """Least_loaded, round_robin, or prefix to go where the prompt is cached (default: least_loaded)"""
    prefill_replicas: SupportsFloat | str | None
    """Of a separate pool for prompts; the other replicas then only decode (default: 0)"""
    prefill_tp: SupportsFloat | str | None
    """Tp of that pool; without any degree, it has the other's"""
    prefill_dp: SupportsFloat | str | None
    """Dp of that pool"""
    prefill_ep: SupportsFloat | str | None
    """Ep of that pool"""
    prefill_hw: StrPath | Hardware | None
    """The device of that pool, if it is another"""
    max_ttft: Value | None
    """The limit on the time to the first token: 500ms"""
    max_tpot: Value | None
    """The limit on the time per output token: 30ms"""
    lifetime_years: SupportsFloat | str | None
    """Over which a chip's cost is spread (default: 4)"""
    usd_per_kwh: SupportsFloat | str | None
    """The price of its energy (default: 0.1)"""
    metric: str | None
    """The time that is compared: latency, ttft, tpot, or token for 1 / throughput (default: latency)"""
    step_cache: bool | str | None
    """On, or off to simulate every step by itself (default: on)"""


class KernelOptions(_RunKernel, _RunServeKernel, total=False):
    parameters: Value | None
    """Weights that it works on"""
    rows: Value | None
    """Tokens"""
    cols: Value | None
    """Width of an output row"""
    heads: Value | None
    """Of queries"""
    head_dim: Value | None
    """Width of a query or key"""
    state_dim: Value | None
    """Width of B and C"""
    groups: Value | None
    """Of heads that share B and C"""
    chunk: Value | None
    """Tokens that are multiplied together"""
    state_dtype: Value | None
    """Format of the state: fp32, bf16 or fp16"""
    key_heads: Value | None
    """Of queries and keys"""
    key_dim: Value | None
    """Width of a query or key"""
    value_dim: Value | None
    """Width of a value"""
    gate: Value | None
    """A decay for each head, or for each channel of its keys"""
    channels: Value | None
    """Width of a token"""
    taps: Value | None
    """Tokens in each sum"""
    exchange: Value | None
    """Low_latency, bulk, all_to_all, or auto for the engine's choice"""
    devices: Value | None
    """Devices that take part"""
    nodes: Value | None
    """That they lie in, as a check on the system; 0 for any"""
    tokens: Value | None
    """Tokens that enter the layer"""
    hidden: Value | None
    """Width of a token"""
    experts: Value | None
    """Experts in all"""
    top_k: Value | None
    """Scores that each query keeps"""
    comm_cores: Value | None
    """That the bulk form takes; 0 for the stack's"""
    bytes: Value | None
    """Read and written"""
    intermediate: Value | None
    """Width of an expert"""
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
    """Blocks that share one tile's reduction"""
    cluster: Value | None
    """Blocks that load a shared operand once"""
    raster: Value | None
    """Rows of tiles in one band of the launch order"""
    stream_k: Value | None
    """Shares out the last waves by main-loop iterations, not by tiles"""
    q_len: Value | None
    """New tokens of each sequence"""
    kv_len: Value | None
    """Context of each sequence, with the new tokens"""
    kv_heads: Value | None
    """Key and value heads"""
    causal: Value | None
    """Masks the future"""
    absorbed: Value | None
    """All heads share the cached latent"""
    kv_lora_rank: Value | None
    """Width of the latent"""
    qk_nope_dim: Value | None
    """Width of the part of a key that is not rotated"""
    qk_rope_dim: Value | None
    """Width of the rotated part of a key"""
    v_dim: Value | None
    """Width of a head's value"""
    split_keys: Value | None
    """On shares a long row among blocks, as decode kernels do"""
    m: Value | None
    """Rows of the input"""
    n: Value | None
    """Columns of the output"""
    k: Value | None
    """Depth"""


class StudyOptions(RunOptions, ServeOptions, KernelOptions, total=False):
    samples: SupportsFloat | str | None
    """Draw so many random points, in place of every combination"""
    area_mm2: SupportsFloat | str | None
    """The area to hold (default: the baseline's)"""
    keep_mappings: bool | str | None
    """Keep the baseline's tiles, in place of tiling for each point"""
    objectives: str | Sequence[str] | None
    """Of the Pareto front, with max: or min: where in doubt (default: time, energy and area, and the rate
    where the work varies)"""
