"""Attributes: the keys of each JSON answer. Written by tools/generate.py, from the program's own tables."""

from typing import Any


class RunFigures:
    format_version: int
    inputs: dict[str, Any]
    time_us: float
    busy_us: float
    bound: str
    flops: float
    issued_flops: float
    vector_flops: float
    traffic_bytes: dict[str, Any]
    read_bytes: dict[str, Any]
    write_bytes: dict[str, Any]
    compulsory_bytes: int
    intensity: float
    compulsory_intensity: float
    waits_us: dict[str, Any]
    energy_j: float
    level_energy_j: dict[str, Any]
    clock_mhz: float
    area_mm2: float
    ttft_us: float
    tpot_us: float
    tokens_per_s: float
    steady_tokens_per_s: float
    energy_per_token_j: float
    devices: int
    stages: list[Any]
    memory_bytes: dict[str, Any]
    weight_bytes: dict[str, Any]
    held_bytes: dict[str, Any]
    fits: bool
    max_batch: int
    max_context: int
    basis: dict[str, Any]
    warnings: list[Any]
    mfu: float
    model_flops: float
    spent_us: dict[str, Any]
    train_days: float
    train_energy_j: float


class ServerFigures:
    itl_us: float
    latency_us: float
    percentiles: dict[str, Any]
    completed: int
    preemptions: int
    prompt_tokens: int
    output_tokens: int
    cached_tokens: int
    prefilled_tokens: int
    requests_per_s: float
    tokens_per_s_per_device: float
    goodput_tokens_per_s: float
    slo_attainment: float
    mean_power_w: float
    usd_per_million_tokens: float
    steps: int
    mean_batch: float
    peak_cache_share: float
    feasible: bool
    pools: list[Any]
    metric_us: float


class ComparisonFigures:
    format_version: int


class HardwareFigures:
    format_version: int
    name: str
    architecture: str
    cores: int
    peak_flops: dict[str, Any]
    ridge: dict[str, Any]
    hbm_bytes_per_s: float
    capacity_bytes: dict[str, Any]
    area_mm2: float
    area_parts_mm2: dict[str, Any]
    idle_parts_w: dict[str, Any]
    in_flight_bytes: float
    cost_usd: float
    cost_parts_usd: dict[str, Any]
    warnings: list[Any]
    figures: dict[str, Any]


class ModelFigures:
    format_version: int
    name: str
    parameters: int
    active_parameters: int
    kv_bytes_per_token: int
    state_bytes_per_sequence: int
    vision_parameters: int
    parameters_by_part: dict[str, Any]
    shape: dict[str, Any]
