"""What do memory bandwidth, capacity and matrix rate each do for a server? It needs matplotlib."""

import json
import subprocess

from matplotlib.figure import Figure
from study_rows import TILESIM

SERVER = "serve --model llama-3.1-70b --hw h100 --tp 2 --dtype fp8 --kv-dtype fp8 --seq 2048 --out-len 512"
CHIPS = {
    "H100": [],
    "bandwidth": ["hbm.bandwidth=x2"],
    "capacity": ["hbm.capacity=x2"],
    "matrix": ["matrix.rate=x2"],
}
CLIENTS = [2**power for power in range(10)]


def curve(changes: list[str]) -> list[tuple[float, float]]:
    """Tokens a second for each user and for each device, for as long as the KV cache holds every client."""
    points = []
    for clients in CLIENTS:
        flags = [*SERVER.split(), "--length-ratio=0.8", f"--concurrency={clients}", "--format=json"]
        command = [TILESIM, *flags, *(f"--set={change}" for change in changes)]
        served = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        if served["preemptions"] or served["peak_cache_share"] > 0.99:
            break
        points.append((1e6 / served["tpot_us"], served["tokens_per_s_per_device"]))
    return points


def main() -> None:
    curves = {chip: curve(changes) for chip, changes in CHIPS.items()}
    print(f"{'twice the':10}{'fastest user':>14}{'most a device':>15}{'most clients':>14}")
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    for (chip, points), style in zip(curves.items(), ("ko-", "C0s-", "C1^--", "C4D:"), strict=True):
        print(f"{chip:10}{points[0][0]:14.0f}{points[-1][1]:15.0f}{CLIENTS[len(points) - 1]:14}")
        label = f"Twice {CHIPS[chip][0].partition('=')[0]}" if CHIPS[chip] else chip
        axes.plot(*zip(*points, strict=True), style, label=label, markersize=5)
    axes.set(xlabel="Tokens a second for each user", ylabel="Tokens a second for each device")
    axes.set(
        title="Llama-3.1-70B in FP8 on two devices, from 1 client until the cache is full", xlim=0, ylim=0
    )
    axes.title.set_fontsize(11)
    axes.legend()
    figure.savefig("serving_curve.png")
    fastest = max(curves, key=lambda chip: curves[chip][0][0])
    print(f"\nA single user gains most from {fastest}. See serving_curve.png.")


if __name__ == "__main__":
    main()
