"""Sweeps on a cluster of processes on loopback."""

import os
import signal
import unittest
from pathlib import Path

import pandas
import tilesim
from distributed import Client, LocalCluster, WorkerPlugin
from package import CONFIG, LAYER, PackageTest, write_study


class DieMidway(WorkerPlugin):
    """The first worker to finish its fifth task is killed, with what it holds."""

    def __init__(self, mark):
        self.mark, self.finished = mark, 0

    def transition(self, key, start, finish, **details):
        self.finished += (start, finish) == ("executing", "memory")
        if self.finished == 5 and not self.mark.exists():
            self.mark.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)


class Cluster(PackageTest):
    def setUp(self):
        super().setUp()
        # The workers' folder is not the client's, so they cannot read its relative paths.
        Path("workers").mkdir()
        os.chdir("workers")
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=self.folder / "workers",
            silence_logs=100,
        )
        self.client = self.within(Client(self.within(cluster)))
        os.chdir(self.folder)

    def assert_same(self, *file, **study):
        ours = tilesim.sweep(*file, **study, client=self.client)
        pandas.testing.assert_frame_equal(ours, tilesim.sweep(*file, **study), check_exact=True)

    def test_rows_equal_the_local_ones(self):
        study = write_study(self)
        self.assertEqual(list(self.client.run(study.exists).values()), [False, False])
        self.assert_same(study)
        chip = tilesim.Hardware("in/chip.toml").replace({"hbm.bandwidth": "x2"})
        vary = {"hw": [chip, "in/chip.toml"], "clock": "x0.5..x1"}
        self.assert_same(model=CONFIG, vary=vary, samples=10, hold_area="cores", keep_mappings=True)
        with self.refused("bacth"):
            tilesim.sweep(**LAYER, vary={"bacth": [1]}, client=self.client)

    def test_also_when_a_worker_is_killed_midway(self):
        mark = self.folder / "killed"
        self.client.register_plugin(DieMidway(mark))
        self.assert_same(model=CONFIG, hw="h100", vary={"seq": "1..150"})
        self.assertTrue(mark.exists())


if __name__ == "__main__":
    unittest.main()
