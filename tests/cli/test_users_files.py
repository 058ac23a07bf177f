"""Nothing of a user's is lost, changed or misread."""

import csv
import io
import os
import subprocess
import unittest

from program import ProgramTest, rows_of

RUN = "run --model gpt2 --hw h100 --layer"
TIMES = "hardware,op,m,n,k,latency_us\nh100,gemm,512,4096,4096,30\n"
STEP = "hardware,op,model,phase,{}\nh100,step,llama-3-8b,decode,{}\n"


class Outputs(ProgramTest):
    FLAGS = (
        (RUN, "--report"),
        (RUN, "--trace"),
        (RUN, "--graph"),
        (RUN, "--save-workload"),
        (RUN, "--save-kernels"),
        ("kernel add rows=8 cols=8 --hw h100", "--report"),
        ("compare --model gpt2 --layer --hw h100 --hw a100", "--report"),
        ("validate times.csv", "--report"),
        ("sweep add rows=8 --hw h100 --vary cols=8,16 --out rows.csv --resume", "--report"),
    )

    def test_no_flag_replaces_a_file_of_the_users_unasked(self):
        self.write("times.csv", TIMES)
        for line, flag in self.FLAGS:
            mine = self.write("mine", "a week of measurements")
            neighbour = self.write("mine.part", "another")
            self.assert_refused(f"{line} {flag} mine", "mine: exists", "--overwrite")
            self.assertEqual(mine.read_text(), "a week of measurements")
            self.call(f"{line.removesuffix('--resume')} {flag} mine --overwrite")
            self.assertNotEqual(mine.read_text(), "a week of measurements")
            self.assertEqual(neighbour.read_text(), "another")

    def test_a_picture_replaces_only_an_earlier_one_of_its_kind(self):
        pictures = "--report a.html --trace a.json --graph a.dot"
        self.call(f"{RUN} {pictures}")
        self.call(f"{RUN} --batch 2 {pictures}")
        self.assert_refused(f"{RUN} --report a.json", "exists")
        self.assert_refused(f"{RUN} --trace a.dot", "exists")
        self.write("b.html", "<!DOCTYPE html><title>My notes on tilesim</title>")
        self.assert_refused(f"{RUN} --report b.html", "exists")

    def test_nothing_that_was_read_is_replaced_even_on_request(self):
        config = '{"model_type": "gpt2", "n_embd": 64, "n_layer": 1, "n_head": 2, '
        config += '"vocab_size": 99, "n_positions": 4096}'
        inputs = {
            "model/config.json": config,
            "base.toml": 'format_version = 1\nbase = "h100"\n',
            "chip.toml": 'format_version = 1\nbase = "base.toml"\n',
            "pattern.json": '{"format_version": 1, "block": 1024, "key_blocks": [[0]]}',
        }
        for name, text in inputs.items():
            self.write(name, text)
        line = "run --model model --hw chip.toml --pattern pattern.json --overwrite"
        for name, text in inputs.items():
            self.assert_refused(f"{line} --report {name}", "this command reads it")
            self.assertEqual((self.folder / name).read_text(), text)

    def test_calibrate_checks_its_folder_before_the_fit(self):
        rows = [
            f"h100,gemm,{2**m},{n},{n},{2**m * n / 1e4 + 3}\n"
            for m in range(12)
            for n in (512, 1024, 2048, 4096)
        ]
        self.write("times.csv", TIMES + "".join(rows))
        self.write("file", "")
        self.assertNotIn("%", self.call("calibrate times.csv --out file/fits", status=2).stderr)

    def test_progress_stays_out_of_the_rows_when_standard_error_is_closed(self):
        line = [
            self.program,
            *["sweep", "add", "rows=8", "--hw", "h100", "--vary", "cols=1..40", "--out", "rows.csv"],
        ]
        subprocess.run(
            line, cwd=self.folder, preexec_fn=lambda: os.close(2), stdout=subprocess.DEVNULL, check=True
        )
        self.assertEqual(
            [int(row["cols"]) for row in rows_of((self.folder / "rows.csv").read_text())], [*range(1, 41)]
        )


class Cells(ProgramTest):
    def predicted(self, text, status=0):
        self.write("rows.csv", text)
        return rows_of(self.call("predict rows.csv", status).stdout)

    def test_every_cell_of_theirs_comes_back_as_it_was(self):
        theirs = {
            "Note": "retry; fan",
            "gpus": "0,1",
            "cost": "1.620",
            "pad": "  a ",
            "sum": "=A1+1",
            "id": "007",
        }
        for delimiter in ",;\t":
            with self.subTest(delimiter):
                text = io.StringIO()
                row = {"hardware": "h100", "op": "add", "rows": "8", "cols": "8"} | theirs
                csv.writer(text, delimiter=delimiter).writerows([row, row.values()])
                [found] = self.predicted(text.getvalue())
                self.assertEqual({key: found[key] for key in row}, row)
                self.assertEqual(found["tilesim_note"], "")

    def test_an_accent_in_an_older_encoding_harms_nothing(self):
        self.write("rows.csv", "hardware,op,rows,cols,who\nh100,add,8,8,Zoë\n".encode("cp1252"))
        output = subprocess.run(
            [self.program, "predict", "rows.csv"], cwd=self.folder, capture_output=True, check=True
        )
        self.assertEqual(rows_of(output.stdout.decode("cp1252"))[0]["who"], "Zoë")

    def test_another_column_is_no_evidence_for_a_decimal_mark(self):
        self.write(
            "rows.csv",
            "hardware\top\trows\tcols\tlatency_us\nh100\tadd\t8192\t8\t2,340\nh100\tadd\t8\t8\t3\n",
        )
        self.assert_refused("validate rows.csv", "rows.csv:2", "latency_us", "'2,340'")

    def test_other_names_are_understood_and_a_near_miss_is_refused(self):
        [own] = self.predicted(STEP.format("batch,seq,dtype,kv_heads", "8,2048,fp16,4"))
        [other] = self.predicted(
            STEP.format("Batch Size,seq_len,dtype,num_key_value_heads", "8,2048,float16,4")
        )
        self.assertEqual(other["predicted_us"], own["predicted_us"])
        [slip] = self.predicted(STEP.format("kv_head", "4"), status=2)
        self.assertEqual(slip["predicted_us"], "")
        self.assert_says(slip["note"], "did you mean 'kv_heads'")
        self.assert_refused("kernel gemm m=8 n=8 k=8 --hw b200 --dtype fp4", "nvfp4", "mxfp4")

    def test_each_row_has_its_own_warnings_and_expected_error(self):
        rows = self.predicted(
            "hardware,op,model,phase,seq,kv_len\nh100,step,gpt2,decode,64,\nh100,step,gpt2,decode,64,900\n"
            "h100,step,gpt2,decode,4096,\nh100,step,llama-3-70b,decode,64,\ntpu-v4,step,gpt2,decode,64,\n"
        )
        self.assertEqual(rows[0]["note"], "")
        for row, words in zip(
            rows[1:], ("kv_len is not used", "trained length", "does not fit"), strict=False
        ):
            self.assert_says(row["note"], words)
        self.assertGreater(float(rows[4]["expected_error_pct"]), float(rows[0]["expected_error_pct"]))

    def test_every_command_keeps_a_warning_with_its_row(self):
        line = "--model gpt2 --hw h100"
        self.call(f"sweep {line} --vary seq=512,8192 --out s.csv")
        short, long = rows_of((self.folder / "s.csv").read_text())
        self.assertEqual((short["note"], long["feasible"]), ("", "true"))
        compared = rows_of(self.call(f"compare {line} --variant seq=8192 --format csv").stdout)
        self.assertEqual(compared[0]["note"], "")
        run = rows_of(self.call(f"run {line} --seq 8192 --format csv").stdout)
        [layout] = self.json(f"layouts {line} --seq 8192 --batch 1 --devices 1")["layouts"]
        for row in (long, compared[-1], run[0], layout):
            self.assert_says(row["note"], "trained length")

    def test_a_row_without_a_time_is_skipped_and_counted(self):
        self.write("rows.csv", TIMES + "h100,gemm,8,8,8,\nh100,gemm,16,8,8,n/a\n")
        [suite] = self.json("validate rows.csv")["suites"]
        self.assertEqual((suite["rows"], suite["skipped_rows"], suite["unpredicted_rows"]), (1, 2, 0))

    def test_the_keys_of_profiles_stacks_and_systems_are_columns_settings_and_axes(self):
        line = "--model llama-3-8b --hw h100 --phase decode --launch eager"
        for key, value in (("profile.memory.sustained", "0.6"), ("stack.launch.host", "90us")):
            with self.subTest(key):
                time = self.json(f"run {line} --set {key}={value}")["time_us"]
                self.assertGreater(time, 1.2 * self.json(f"run {line}")["time_us"])
                [row] = self.predicted(STEP.format(f"launch,{key}", f"eager,{value}"))
                self.assert_close(float(row["predicted_us"]), time, 1e-8)
                [point] = self.json(f"sweep {line} --vary {key}={value} --out s.csv --overwrite")["front"]
                self.assert_digits(point["time_us"], time)

    def test_a_stacks_release_is_a_column(self):
        latest, older = self.predicted(
            STEP.format("stack,stack_version", "vllm,") + "h100,step,llama-3-8b,decode,vllm,0.14.1\n"
        )
        self.assertTrue(500 < float(older["predicted_us"]) - float(latest["predicted_us"]) < 1000)

    def test_other_quantities_are_predicted_and_scored(self):
        keys = ("energy_j", "hbm_bytes", "l2_bytes", "memory_bytes")
        self.write("rows.csv", STEP.format("batch", "4"))
        [row] = rows_of(self.call("predict rows.csv " + " ".join(f"--quantity {key}" for key in keys)).stdout)
        run = self.json("run --model llama-3-8b --hw h100 --phase decode --batch 4")
        self.assert_close(float(row["predicted_energy_j"]), run["energy_j"], 1e-8)
        self.assert_close(float(row["predicted_hbm_bytes"]), run["traffic_bytes"]["hbm"], 1e-8)
        self.assert_close(float(row["predicted_l2_bytes"]), run["traffic_bytes"]["l2"], 1e-8)
        twice = ",".join(str(2 * float(row[f"predicted_{key}"])) for key in keys)
        self.write("rows.csv", STEP.format("batch," + ",".join(keys), f"4,{twice}"))
        scores = self.json("validate rows.csv")["suites"][0]["quantities"]
        self.assertEqual(
            {key: round(score["bias_pct"]) for key, score in scores.items()}, dict.fromkeys(keys, -50)
        )


class Names(ProgramTest):
    def test_text_stays_text(self):
        self.write("odd.toml", 'format_version = 1\nbase = "h100"\nname = "@SUM(1)\\u001b[2J"\n')
        for line in (
            f"{RUN} --hw odd.toml".replace("--hw h100", ""),
            "hw show odd.toml",
            "compare --model gpt2 --hw odd.toml --hw a100",
        ):
            done = self.call(line)
            self.assertNotIn("\x1b", done.stdout + done.stderr)
        rows = rows_of(self.call("compare --model gpt2 --hw odd.toml --hw a100 --format csv").stdout)
        self.assertTrue(rows[0]["run"].startswith("'@SUM(1)"))


if __name__ == "__main__":
    unittest.main()
