"""The progress bar, on a real pseudo-terminal."""

import contextlib
import os
import pty
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build/gputriage"


class ProgressTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        log = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "log.csv"
        rows = "".join(f"{1772323200 + second},gpu01,0,300,60\n" for second in range(1_000_000))
        log.write_text("timestamp,host,gpu,power_w,temp_c\n" + rows)
        cls.command = [PROGRAM, "summary", log]

    def test_a_terminal_sees_it_grow_and_vanish(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        shown = b""
        with subprocess.Popen(self.command, stdout=subprocess.DEVNULL, stderr=terminal, env={"TERM": "xterm"}):
            os.close(terminal)
            with contextlib.suppress(OSError):  # how a terminal says that its other end is closed
                while chunk := os.read(screen, 4096):
                    shown += chunk
        steps = [int(percent) for percent in re.findall(rb"(\d+)%", shown)]
        self.assertGreater(len(steps), 5)
        self.assertEqual(steps, sorted(steps))
        self.assertEqual(steps[-1], 100)
        self.assertTrue(shown.endswith(b"\r\x1b[K"))

    def test_a_pipe_sees_nothing(self):
        self.assertEqual(subprocess.run(self.command, capture_output=True, check=True).stderr, b"")
