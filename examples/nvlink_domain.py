"""How large an NVLink domain can DeepSeek-V3 use? It needs matplotlib."""

import json
import subprocess
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from study_rows import TILESIM

DEVICES = 144
DOMAINS = (8, 16, 36, 72, 144)
SPREADS = [ep for ep in range(6, DEVICES + 1) if DEVICES % ep == 0]
STEPS = {
    "decode": f"--phase decode --seq 4096 --batch {128 * DEVICES}",
    "prefill": f"--seq 4096 --batch {DEVICES}",
}


def best_rate(step: str, domain: int) -> tuple[float, int]:
    """Tokens a second of each device, and the spread of the experts that gives them."""
    rates = []
    with tempfile.TemporaryDirectory() as folder:
        system = Path(folder, "domain.toml")
        system.write_text(f'format_version = 1\nbase = "nvl72"\nnode.devices = {domain}\n', encoding="utf-8")
        for ep in SPREADS:
            line = f"run --model deepseek-v3 --hw gb200 --dp {DEVICES} --ep {ep} {step} --format json"
            result = json.loads(subprocess.check_output([TILESIM, *line.split(), "--system", str(system)]))
            if result["fits"]:
                rates.append((result["tokens_per_s"] / DEVICES, ep))
    return max(rates)


def main() -> None:
    found = {phase: [best_rate(step, domain) for domain in DOMAINS] for phase, step in STEPS.items()}
    print(f"{'domain':>6}{'decode':>9}{'at ep':>7}{'prefill':>9}{'at ep':>7}")
    for domain, *bests in zip(DOMAINS, *found.values(), strict=True):
        print(f"{domain:6}" + "".join(f"{rate:9.0f}{ep:7}" for rate, ep in bests))
    print()

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (phase, bests) in zip(figure.subplots(1, 2), found.items(), strict=True):
        rates = [rate for rate, _ in bests]
        axes.semilogx(DOMAINS, rates, marker="o")
        for domain, (rate, ep) in zip(DOMAINS, bests, strict=True):
            axes.annotate(f"ep {ep}", (domain, rate), (0, -15), textcoords="offset points", ha="center")
        axes.set(title=phase.capitalize(), xlabel="Devices in an NVLink domain", ylim=(0, 1.1 * max(rates)))
        axes.set(ylabel="Tokens a second of each device", xlim=(6, 190))
        axes.set_xticks(DOMAINS, list(map(str, DOMAINS)))
        axes.tick_params(axis="x", which="minor", bottom=False)
        enough = next(
            domain for domain, rate in zip(DOMAINS, rates, strict=True) if rate >= 0.98 * max(rates)
        )
        gain = max(rates) / rates[0]
        print(f"{phase}: a domain of {enough} is within 2% of the best, {gain:.2f} times a domain of 8.")
    figure.suptitle(f"DeepSeek-V3 on {DEVICES} GB200, with its experts spread as far as pays")
    figure.savefig("nvlink_domain.png")
    print("See nvlink_domain.png.")


if __name__ == "__main__":
    main()
