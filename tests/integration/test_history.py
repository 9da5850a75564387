"""The history under kill -9, a full disk and rival runs. The logs are synthetic."""

import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import tempfile
import time
import unittest
from contextlib import closing
from pathlib import Path

from harness import PROGRAM

HOSTS = 40
GPUS = 4
DAY_HOURS = HOSTS * GPUS * 24
FIRST_DAY_S = 1772409600


class HistoryTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.history = self.folder / "history.db"

    def command(self, day):
        log = self.folder / f"day{day}.csv"
        rows = (
            f"{FIRST_DAY_S + 3600 * (24 * day + hour)},gpu{host},{gpu},{60 + hour % 3},{500 + hour},95\n"
            for hour in range(25)
            for host in range(HOSTS)
            for gpu in range(GPUS)
        )
        log.write_text("time,host,gpu,temp_c,power_w,util_pct\n" + "".join(rows))
        return [PROGRAM, "diagnose", log, "--history", self.history]

    def stored_days(self):
        """Each day must be there whole or not at all."""
        command = [PROGRAM, "usage", "--history", self.history, "--json"]
        answer = subprocess.run(command, capture_output=True, check=True)
        days = json.loads(answer.stdout)["trend"]
        for day in days:
            self.assertAlmostEqual(day["gpu_hours"]["total"], DAY_HOURS, places=4)
        return len(days)

    def assert_sound(self):
        with closing(sqlite3.connect(self.history)) as database:
            self.assertEqual(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])

    def test_200_kills_lose_nothing_that_was_committed(self):
        subprocess.run(self.command(0), stdout=subprocess.DEVNULL, check=True)
        journal = Path(f"{self.history}-journal")
        chance = random.Random(1)
        days, kills, kills_while_writing = 1, 0, 0
        while kills < 200:
            with subprocess.Popen(self.command(days), stdout=subprocess.DEVNULL) as run:
                while run.poll() is None and not journal.exists():
                    time.sleep(0.0005)
                time.sleep(chance.expovariate(1 / 0.01))
                run.kill()
            kills += run.returncode == -signal.SIGKILL
            kills_while_writing += journal.exists()
            now = self.stored_days()
            self.assertIn(now, [days + 1] if run.returncode == 0 else [days, days + 1])
            days = now
        self.assertGreater(kills_while_writing, 20)
        self.assert_sound()

    def test_a_full_disk_is_reported_and_loses_nothing(self):
        subprocess.run(self.command(0), stdout=subprocess.DEVNULL, check=True)
        size = self.history.stat().st_size

        def forbid_growth():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        failed = subprocess.run(self.command(1), capture_output=True, text=True, preexec_fn=forbid_growth)
        self.assertEqual(failed.returncode, 3)
        self.assertIn("was not stored", failed.stderr)
        self.assertEqual(self.stored_days(), 1)
        subprocess.run(self.command(1), stdout=subprocess.DEVNULL, check=True)
        self.assertEqual(self.stored_days(), 2)
        self.assert_sound()

    def test_a_reader_that_stops_early_loses_no_run_but_an_answer_that_is_lost_does(self):
        reading, writing = os.pipe()
        os.close(reading)
        with open(writing, "wb") as closed_pipe:
            self.assertEqual(subprocess.run(self.command(0), stdout=closed_pipe).returncode, -signal.SIGPIPE)
        self.assertEqual(self.stored_days(), 1)
        with open("/dev/full", "wb") as full:
            self.assertEqual(subprocess.run(self.command(1), stdout=full, stderr=subprocess.DEVNULL).returncode, 3)
        self.assertEqual(self.stored_days(), 1)

    def test_runs_at_once_are_all_kept_and_count_once(self):
        commands = [self.command(day) for day in range(4)]
        runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands * 2]
        self.assertEqual([run.wait() for run in runs], [0] * 8)
        self.assertEqual(self.stored_days(), 4)
        self.assert_sound()

    def test_the_queries_in_the_manual_run(self):
        subprocess.run(self.command(0), stdout=subprocess.DEVNULL, check=True)
        page = (Path(__file__).resolve().parents[2] / "docs/history.md").read_text()
        query = page.split("```sql\n")[1].split("```")[0]
        with closing(sqlite3.connect(self.history)) as database:
            self.assertEqual(database.execute(query).fetchall(), [(FIRST_DAY_S, DAY_HOURS, 0)])
