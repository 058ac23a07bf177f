"""The pages of --report, as headless Chromium shows them."""

import importlib.util
import math
import re
import shutil
import sys
import unittest
from itertools import combinations

from program import ProgramTest

SKIPPED = 77
CHROMIUM = shutil.which("chromium")
WIDTHS = (1100, 360)
DATA = re.compile(r"([-+]?[\d.]+) ?(.*)")
PREFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
HOSTILE = "</title></style><script>alert(1)</script><img src=x>\"'&amp;{0}"

# Texts of one picture that overlap or leave it.
COLLISIONS = """() => [...document.querySelectorAll('svg.plot, svg.axis')].flatMap(svg => {
  const frame = svg.getBoundingClientRect();
  if (!frame.width) return [];
  const texts = [...svg.querySelectorAll('text')].map(t => [t.textContent, t.getBoundingClientRect()]);
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
                         Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  const clipped = box => svg.matches('.plot') && (box.left < frame.left - 1 || box.right > frame.right + 1);
  return texts.flatMap(([name, box], i) => clipped(box) ? [name] :
    texts.slice(0, i).filter(([, other]) => meet(box, other)).map(([other]) => `${name} on ${other}`));
})"""


def lookup(document, pointer):
    for key in pointer.split("/")[1:]:
        key = key.replace("~1", "/").replace("~0", "~")
        document = document[int(key) if isinstance(document, list) else key]
    return document


def read_figure(text, pointer):
    """A figure's value and half its last digit, in the unit of its key."""
    digits, unit = DATA.fullmatch(text).groups()
    scale = 1
    if unit == "%":
        scale = 1 if pointer.endswith("_pct") else 0.01
    elif match := re.fullmatch(r"(.?)(s|J|B|B/s|FLOP|FLOP/s)", unit):
        scale = PREFIXES[match[1]] * (1e6 if match[2] == "s" else 1)
    return float(digits) * scale, 0.5001 * 10 ** -len(digits.partition(".")[2]) * scale


def as_deuteranope(colour):
    """Red and green become one, in the shares of Vienot, Brettel and Mollon."""
    red, green, blue = ((byte / 255) ** 2.2 for byte in bytes.fromhex(colour[1:]))
    yellow = (0.293 * red + 0.707 * green) ** (1 / 2.2)
    return yellow, yellow, blue ** (1 / 2.2)


class Pages(ProgramTest):
    @classmethod
    def setUpClass(cls):
        from playwright.sync_api import sync_playwright

        driver = sync_playwright().start()
        cls.addClassCleanup(driver.stop)
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        cls.addClassCleanup(browser.close)
        # Without the page's own policy, which would hide a name that had become markup.
        cls.page = browser.new_page(bypass_csp=True, offline=True)
        cls.page.set_default_timeout(120_000)
        cls.events = []
        cls.page.on("console", lambda message: cls.events.append(message.text))
        cls.page.on("pageerror", lambda error: cls.events.append(str(error)))
        cls.page.on("request", lambda request: cls.events.append(request.url))

    def all(self, selector, value="e.textContent"):
        return self.page.eval_on_selector_all(selector, f"all => all.map(e => {value})")

    def open(self, line, *, figures=20, explained=None):
        """Checks what holds of every page, and returns the JSON."""
        path = self.folder / "report.html"
        answer = self.json(f"{line} --report {path}")
        self.assertLess(path.stat().st_size, 2_000_000)
        self.events.clear()
        self.page.goto(path.as_uri())
        self.all("details", "e.open = true")
        for width in WIDTHS:
            self.page.set_viewport_size({"width": width, "height": 800})
            self.assertEqual(self.page.evaluate(COLLISIONS), [], width)
            self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), width)
        self.assertEqual(self.events, [path.as_uri()])
        self.assertEqual(self.all("script, img, link, a, iframe"), [])
        self.assertNotRegex(path.read_text(), r"\b(nan|inf)\b")

        for run, more in zip(answer.get("runs", []), explained or [], strict=True):
            run["explanation"] = self.json(f"run {more} --explain")["explanation"]
        shown = self.all("[data-key]", "[e.dataset.key, e.textContent]")
        self.assertGreater(len(shown), figures)
        for pointer, text in shown:
            value, slack = read_figure(text, pointer)
            self.assertAlmostEqual(value, lookup(answer, pointer), delta=slack, msg=pointer)
        return answer

    def open_run(self, line):
        answer = self.open(f"{line} --explain")
        self.assertEqual(self.all("h1"), [answer["explanation"]["title"]])
        self.assertEqual(self.all(".lead"), [answer["explanation"]["verdict"]])
        labels = self.all(".wide [aria-label=Roofline] .label")
        drawn = [op for op in answer["ops"] if op["flops"] + op["vector_flops"] > 0]
        tips = {tip.rpartition(": ")[0] for tip in self.all(".wide [aria-label=Roofline] title")}
        self.assertEqual([op for op in answer["ops"] if op["name"] in tips], drawn)
        drawn.sort(key=lambda op: -op["time_us"])
        for op in drawn if len(drawn) <= 14 else drawn[:3]:
            self.assertIn(op["name"], labels)
        return answer

    def test_a_prefill_has_every_section_and_bars_as_long_as_its_times(self):
        answer = self.open_run("run --model llama-3-8b --hw h100 --seq 2048")
        headings = " ".join(self.all("h2"))
        self.assert_says(headings, "Roofline", "Bytes", "Utilisation", "Memory", "Kernels", "lost", "Inputs")
        lengths = self.all(
            "section:first-of-type .bars > svg:not(.axis)",
            "[...e.children].reduce((sum, part) => sum + parseFloat(part.getAttribute('width')), 0)",
        )
        longest = max(op["time_us"] for op in answer["ops"])
        for length, op in zip(lengths, answer["ops"], strict=True):
            self.assertAlmostEqual(length, 100 * op["time_us"] / longest, delta=0.06)

    def test_a_kernel_lies_on_the_roofline_s_axes_where_its_figures_say(self):
        answer = self.open_run("kernel gemm m=512 n=4096 k=4096 --hw tpu-v5e")
        self.assertNotIn("l2", self.page.inner_text("main"))
        plot = ".wide [aria-label=Roofline]"
        rate = answer["flops"] / answer["time_us"] / 1e6
        for axis, anchor, shift, expected in (("x", "middle", 0, answer["intensity"]), ("y", "end", 4, rate)):
            ticks = self.all(
                f"{plot} .tick[text-anchor={anchor}]", f"[+e.textContent, +e.getAttribute('{axis}')]"
            )
            (low, start), (high, end) = ticks[:2]
            (place,) = self.all(f"{plot} circle:not([fill=none])", f"+e.getAttribute('c{axis}')")
            self.assert_close(low * (high / low) ** ((place + shift - start) / (end - start)), expected, 0.02)

    def test_experts_that_do_not_fit_a_device_with_an_extra_level(self):
        answer = self.open_run("run --model deepseek-v3 --hw mi300x --phase decode --batch 32")
        self.assertFalse(answer["fits"])
        self.assertEqual(self.all(".warning"), [f"Warning: {text}" for text in answer["warnings"]])
        self.assertIn("l3 hits", self.all("th"))

    def test_a_sharded_generation_and_a_collective(self):
        if not (self.program.parent / "tilesim-network").exists():
            self.skipTest("the network worker was not built")
        self.open_run("run --model llama-3-8b --hw h100 --tp 2 --pp 2 --batch 4 --phase generate --out-len 4")
        self.assert_says(self.page.inner_text("main"), "stage 1, layers 16", "prefill: ", "decode: ")
        self.open_run("kernel all_reduce bytes=1000000 devices=8 --hw h100")
        self.assertNotIn("Roofline", self.all("h2"))

    def test_a_training_step_has_a_timed_schedule_and_no_crowd_of_labels(self):
        answer = self.open_run("run --model llama-3.2-1b --hw h100 --phase train --train-tokens 1e9")
        self.assertIn("Time, ms", self.all(".wide [aria-label^='The passes'] text"))
        labels = self.all(".wide [aria-label=Roofline] .label")
        self.assertLess(sum(op["name"] in labels for op in answer["ops"]), 25)
        self.page.set_viewport_size({"width": WIDTHS[0], "height": 800})
        self.assertEqual(len(set(self.all(".cards > div", "e.offsetTop"))), 1)

    def test_a_server_counts_whole_requests_and_says_whose_error_to_expect(self):
        self.call("serve --model llama-3.2-1b --hw h100 --rate 2 --request-count 20 --report a.html")
        self.page.goto((self.folder / "a.html").as_uri())
        ticks = self.all(".wide [aria-label='Queued requests'] .tick[text-anchor=end]")
        self.assertEqual(ticks, ["0", "1", "2", "3", "4"])
        self.assertIn("expect the TPOT to be off", self.page.inner_text("main"))

    def test_a_legend_s_colours_differ_without_red_or_green_too(self):
        self.call("compare --model llama-3-8b --hw h100 --hw mi300x --variant dtype=fp8 --report a.html")
        self.page.goto((self.folder / "a.html").as_uri())
        entry = "[e.textContent, e.querySelector('rect').getAttribute('fill')]"
        paints = dict(self.all("section:first-of-type .legend > span", entry))
        self.assertLessEqual({"matrix", "power", "l3", "hbm"}, set(paints))
        colours = [paint for paint in paints.values() if paint.startswith("#")]
        for one, other in combinations(colours, 2):
            self.assertGreater(math.dist(as_deuteranope(one), as_deuteranope(other)), 0.25, (one, other))

    def test_a_phone_shows_figures_beside_long_names(self):
        rows = "".join(f"a100,gemm,{m},4096,4096,99\n" for m in (16, 512))
        self.write(f"{'long_' * 12}.csv", "hardware,op,m,n,k,latency_us\n" + rows)
        self.open(f"validate {'long_' * 12}.csv", figures=5)
        self.assertLess(self.all("td", "e.offsetWidth")[0], WIDTHS[-1] / 2)

    def test_a_comparison_shows_where_the_bottleneck_moved(self):
        work = "--model llama-3-8b --layer --seq 2048 --hw a100"
        answer = self.open(
            f"compare {work} --variant hbm.bandwidth=x0.05 --variant attention=standard",
            explained=[work, f"{work} --set hbm.bandwidth=x0.05", f"{work} --attention standard"],
        )
        self.assertEqual([run["bound"] for run in answer["runs"][:2]], ["matrix", "hbm"])
        self.assertIn("gate_up_proj matrix → hbm", self.all(".bars > span"))

    def test_validation_draws_each_row_on_its_side_of_zero(self):
        rows = "".join(f"a100,gemm,{m},4096,4096,{time}\n" for m, time in ((16, 5), (512, 900), (4096, 9000)))
        self.write("rows.csv", "hardware,op,m,n,k,latency_us\n" + rows)
        answer = self.open("validate rows.csv", figures=10)
        (cloud,) = self.all("[aria-label=Residuals] .cloud", "e.getAttribute('d')")
        (zero,) = self.all("[aria-label=Residuals] [stroke-dasharray]", "e.getBBox().y")
        points = sorted((int(x), int(y)) for x, y in re.findall(r"M(\d+) (\d+)", cloud))
        too_slow = [row["error_pct"] > 0 for row in answer["suites"][0]["worst"]]
        self.assertEqual(too_slow, [True, False, False])
        self.assertEqual([y < zero for _, y in points], too_slow)

    def test_names_stay_text(self):
        level = "<b>l3&"
        self.write(
            "chip.toml",
            f"format_version = 1\nbase = 'h100'\nname = '''{HOSTILE}'''\nl2.parent = '{level}'\n"
            f"'{level}' = {{ kind = 'cache', parent = 'hbm', capacity = '1 GiB', bandwidth = '8 TB/s' }}\n",
        )
        self.write("model.toml", f"format_version = 1\nbase = 'gpt2'\nname = '''model {HOSTILE}'''\n")
        work = "--model model.toml --layer --hw chip.toml"
        self.open_run(f"run {work}")
        self.assertEqual(self.page.title().count(HOSTILE), 2)
        self.assertIn(level, self.all(".label"))
        self.open(f"compare {work} --variant batch=2", explained=[work, f"{work} --batch 2"])
        self.assertIn(HOSTILE, self.all("td"))
        rows = "".join(f"a100,gemm,64,64,64,9,{name}\n" for name in ("<img src=x>", "plain"))
        self.write("<img src=y>.csv", "hardware,op,m,n,k,latency_us,operator\n" + rows)
        self.open("validate '<img src=y>.csv'", figures=10)
        self.assert_says(self.page.inner_text("body"), "<img src=x>", "<img src=y>")


if __name__ == "__main__":
    if not CHROMIUM or not importlib.util.find_spec("playwright"):
        print("Skipped: these need chromium and playwright, which ./dev test installs")
        sys.exit(SKIPPED)
    unittest.main()
