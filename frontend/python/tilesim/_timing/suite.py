"""The rows that are timed when no others are asked for."""

from itertools import product

from .rows import Row


def quick_suite() -> list[Row]:
    """The probe's shapes around a Llama-3-8B layer, where PyTorch has a kernel, and that model's steps."""

    def combine(*lists: list[str]) -> list[Row]:
        return [dict(pair.split("=") for pair in " ".join(parts).split()) for parts in product(*lists)]

    def each(column: str, *numbers: int) -> list[str]:
        return [f"{column}={number}" for number in numbers]

    weights = ["n=6144 k=4096", "n=4096 k=4096", "n=28672 k=4096", "n=4096 k=14336"]
    heads = "op=attention heads=32 kv_heads=8 head_dim=128"
    prefills = [f"batch={b} q_len={n} kv_len={n}" for b, n in [(1, 256), (1, 2048), (4, 1024), (1, 8192)]]
    decodes = [f"batch={b} q_len=1 kv_len={n}" for b, n in [(1, 1024), (1, 32768), (16, 2048), (64, 4096)]]
    row_ops = ["op=rmsnorm cols=4096", "op=add cols=4096", "op=silu_mul cols=14336", "op=softmax cols=2048"]
    working_sets = [4096, *(mebibytes << 20 for mebibytes in (1, 2, 16, 32, 64, 128, 1024))]
    phases = [
        "model=llama-3-8b phase=prefill batch=1 seq=2048",
        "model=llama-3-8b phase=decode batch=16 seq=2048",
    ]
    return [
        *combine(["op=gemm"], weights, each("m", 1, 16, 64, 256, 1024, 4096)),
        *combine([heads], prefills + decodes),
        *combine(["op=layer"], phases),
        *combine(["op=step"], phases, ["launch=eager", "launch=graph"]),
        *combine(["op=copy cache=warm"], each("bytes", *working_sets)),
        *combine(["op=gemm dtype=fp8"], weights, each("m", 16, 2048)),
        *combine(row_ops, each("rows", 1, 128, 8192)),
        *combine(["op=gemm dtype=fp16"], ["n=768 k=768", "n=3072 k=1024"], each("m", 8, 1000)),
        *combine(
            ["op=attention heads=16 kv_heads=16 head_dim=64 batch=8 kv_len=1024"], each("q_len", 1, 1024)
        ),
        *combine([f"{heads} attention=standard"], prefills[:2]),
    ]
