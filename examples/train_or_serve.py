"""At equal area, is the best chip for training also the best for serving? It needs matplotlib."""

from matplotlib.figure import Figure
from study_rows import Row, feasible_rows

USES = ("train", "serve")


def main() -> None:
    rows = feasible_rows("train_or_serve.toml")
    (h100,) = (row for row in rows if row["hbm.bandwidth"] == row["matrix.rate"] == "x1")

    def gain(row: Row, use: str) -> float:
        return float(row[f"{use}.tokens_per_s"]) / float(h100[f"{use}.tokens_per_s"])

    bests = {use: max((gain(row, use), index) for index, row in enumerate(rows))[1] for use in USES}
    print(f"{'best to':8}{'hbm.bandwidth':>14}{'matrix.rate':>12}{'cores':>6}{'training':>9}{'serving':>8}")
    for use, index in bests.items():
        row = rows[index]
        print(f"{use:8}{row['hbm.bandwidth']:>14}{row['matrix.rate']:>12}{row['cores']:>6}", end="")
        print(f"{gain(row, 'train'):9.2f}{gain(row, 'serve'):8.2f}")

    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes = figure.subplots()
    for rate, style in (("x0.5", "C1^:"), ("x1", "C0o-"), ("x2", "C4s--")):
        own = [row for row in rows if row["matrix.rate"] == rate]
        axes.plot(*([gain(row, use) for row in own] for use in USES), style, label=f"matrix.rate {rate}")
        for row in own:
            at = gain(row, "train"), gain(row, "serve")
            axes.annotate(row["hbm.bandwidth"], at, (5, 4), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Training throughput, over the H100's", ylabel="Serving throughput, over the H100's")
    axes.set_title("Llama-3.1-8B on chips of 814 mm2 and 700 W. Labels give hbm.bandwidth", fontsize=11)
    axes.margins(0.08)
    axes.legend()
    figure.savefig("train_or_serve.png")
    lost = 1 - gain(rows[bests["train"]], "serve") / gain(rows[bests["serve"]], "serve")
    print(f"\nThe chip that trains best serves {lost:.0%} less than the best server. See train_or_serve.png.")


if __name__ == "__main__":
    main()
