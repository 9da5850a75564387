"""The manual is true: its commands run, its samples are what they print, and its links and names exist.

Bash runs each page's `sh` blocks, in order, in a folder of the page's own. The PATH holds only the programs listed
below, so a block that needs another fails until it is listed. A `text` block is a sample of what the one before prints.
"""

import functools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from collect_tools import write_node_tools
from control_mocks import haproxy, modbus_device
from fake_bmcs import PASSWORD, USER, ipmi_bmc, make_certificate, redfish_bmc
from harness import FAKES, PROGRAM, ROOT, running
from manual_files import copy, write, write_files
from manual_pages import Page, all_pages, first_missing_part
from test_control_safety import ReadingsServer
from test_node_power import RESOURCES, SENSORS

REAL = "bash cat date dirname hostname jq mkdir mv readlink realpath".split()
STAND_INS = "gputriage dev sudo sleep sbatch vllm".split()
# Other people's programs, which do nothing here.
INERT = "amd-smi cmake ctest curl dcgmi dmesg journalctl man nvidia-smi python rocm-smi sacct sacctmgr torchrun".split()
INERT += ["kubectl", "scontrol", "tar"]
OTHERS_FLAGS = set("--decode --delimiter --enable-metrics --gpu-freq --max-concurrency --ramp-up-strategy".split())
OTHERS_FLAGS |= {"--hpc-job-mapping-dir"}
CALL = re.compile(r"(?:^|[;|&(]|\bsudo|\bdo)\s*(?:gputriage|\./dev run) ", re.MULTILINE)


def printed_by(*arguments):
    return subprocess.run([PROGRAM, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


@functools.cache
def commands():
    return re.findall(r"^  (\w+)  +[A-Z]", printed_by("--help"), re.MULTILINE)


def without_comments(script):
    return re.sub(r"(^|\s)#.*", "", script, flags=re.MULTILINE)


def strings_in(value):
    if isinstance(value, (dict, list)):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in strings_in(part)]
    return [value] if isinstance(value, str) else []


class TextTest(unittest.TestCase):
    def test_links_and_anchors_resolve(self):
        for page in all_pages():
            for path, anchor in page.links():
                with self.subTest(page=page.name, link=f"{path.name}#{anchor}"):
                    self.assertTrue(path.exists())
                    if anchor:
                        self.assertIn(anchor, Page(path).anchors())

    def test_the_readme_lists_every_page(self):
        readme, _, _, *docs = all_pages()
        self.assertEqual({page.path for page in docs} - {path for path, _ in readme.links()}, set())

    def test_each_task_shows_output(self):
        tasks = [page for page in all_pages() if page.path.parent.name == "tasks"]
        self.assertTrue(tasks)
        self.assertEqual([page.name for page in tasks if not page.code("text")], [])

    def test_the_readme_unpacks_this_version(self):
        versions = re.findall(r"gputriage-([\d.]+)-linux", (ROOT / "README.md").read_text())
        self.assertEqual(set(versions), {printed_by("--version").split()[-1]})

    def test_pages_that_other_files_name_exist(self):
        files = [path for folder in ("src", "deploy", "examples", "schemas") for path in (ROOT / folder).rglob("*")]
        texts = [path.read_text(errors="replace") for path in [*files, ROOT / "dev"] if path.is_file()]
        named = {name for text in texts for name in re.findall(r"docs/[\w/-]+\.md", text)}
        self.assertIn("docs/deploy.md", named)
        self.assertEqual({name for name in named if not (ROOT / name).exists()}, set())

    def test_each_command_has_a_page_that_opens_with_an_example(self):
        self.assertIn("diagnose", commands())
        for command in commands():
            with self.subTest(command):
                self.assertIn(f"gputriage {command}", Page(ROOT / f"docs/{command}.md").code("sh")[0])

    def test_no_command_stands_where_it_would_not_be_run(self):
        for page in all_pages():
            other_blocks = [block.text for block in page.blocks if block.language != "sh"]
            for text in [page.prose, *other_blocks]:
                with self.subTest(page.name):
                    self.assertNotRegex(text, rf"(?m)^\s*(\$ |sudo )?gputriage ({'|'.join(commands())})\b")

    def test_every_flag_that_is_named_exists(self):
        usage = "".join(printed_by(command, "--help") for command in commands()) + printed_by("--help")
        usage += (ROOT / "dev").read_text() + (ROOT / "bench/__main__.py").read_text()
        known = set(re.findall(r"--[a-z0-9-]+", usage)) | OTHERS_FLAGS
        ours = ("--", "gputriage ", *(f"{command} " for command in commands()))
        for page in all_pages():
            spans = " ".join(span for span in page.spans() if span.startswith(ours))
            with self.subTest(page.name):
                self.assertEqual(set(re.findall(r"--[a-z][a-z0-9-]*(?<!-)(?![\w-])", spans)) - known, set())

    def test_the_list_of_formats_is_the_programs(self):
        refusal = printed_by("summary", ROOT / "README.md", "--input-format", "?")
        formats = re.split(", | or ", re.search("needs (.+), not", refusal)[1])
        table = Page(ROOT / "docs/inputs.md").prose.partition("| Kind")[2].partition("\n\n")[0]
        self.assertCountEqual(re.findall(r"`(.+?)`", table), formats)


class CommandsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.fixtures = cls.folder / "fixtures"
        write_files(cls.fixtures, ROOT, PROGRAM)
        cls.rig = {"program": str(PROGRAM), "dev": str(ROOT / "dev"), "fixtures": str(cls.fixtures)}
        cls.rig |= {"scratch": str(cls.folder), "prometheus": cls.start_prometheus(), **cls.start_bmcs()}
        cls.rig["node_tools"] = str(write_node_tools(cls.folder / "node-tools"))
        cls.start_controlled_devices()
        cls.write_programs()

    @classmethod
    def start_prometheus(cls):
        """It holds two GPUs' last hour."""
        now_s = int(time.time())
        points = [
            f'DCGM_FI_DEV_{name}{{Hostname="node01",gpu="{gpu}",cluster="east"}} {value} {time_s}'
            for name, value in (("GPU_TEMP", 60), ("POWER_USAGE", 400))
            for gpu in range(2)
            for time_s in range(now_s - 3600, now_s, 30)
        ]
        write(cls.folder / "backfill", *points, "# EOF")
        backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "backfill", "blocks"]
        subprocess.run(backfill, cwd=cls.folder, check=True, capture_output=True)
        command = ["prometheus", "--config.file=/dev/null", f"--storage.tsdb.path={cls.folder}/blocks"]
        return cls.enterClassContext(running(command, "--web.listen-address", "/-/ready"))[0]

    @classmethod
    def start_bmcs(cls):
        certificate, key = make_certificate(cls.fixtures)
        copy(certificate, cls.fixtures / "node.pem")
        copy(key, cls.fixtures / "node.key")
        write(cls.fixtures / "bmc.txt", f"{USER}:{PASSWORD}")
        write(cls.fixtures / "token.txt", "a-token")
        return {
            "ipmi": f"ipmi://127.0.0.1:{cls.enterClassContext(ipmi_bmc(cls.folder, SENSORS))}",
            "redfish": cls.enterClassContext(redfish_bmc((certificate, key), RESOURCES)),
        }

    @classmethod
    def start_controlled_devices(cls):
        """control.toml is the example, with each address replaced."""
        readings = cls.enterClassContext(ReadingsServer())
        servers = {"llama-0": readings.server_port, "llama-1": readings.server_port}
        ours = {
            "metrics_url": f"http://127.0.0.1:{readings.server_port}/engine",
            "agent_url": f"http://127.0.0.1:{readings.server_port}/node",
            "address": cls.enterClassContext(haproxy(cls.folder, servers)).address,
            "haproxy_backend": "engines",
            "modbus": cls.enterClassContext(modbus_device({10: 220})).address,
            "listen": "127.0.0.1:0",
            "state_dir": str(cls.folder / "control-state"),
            "site": str(cls.fixtures / "site.toml"),
        }
        text = (ROOT / "examples/control.toml").read_text()
        for key, value in ours.items():
            text = re.sub(rf"(?m)^{key} = .*", f'{key} = "{value}"', text)
        foreign = [value for value in strings_in(tomllib.loads(text)) if re.search("[:/]", value)]
        if set(foreign) - set(ours.values()):
            raise AssertionError(f"examples/control.toml has an address without a stand-in among {foreign}")
        write(cls.fixtures / "control.toml", text)

    @classmethod
    def write_programs(cls):
        folder = cls.folder / "bin"
        stand_ins = shlex.join([sys.executable, "-BS", str(Path(__file__).with_name("manual_stand_ins.py"))])
        scripts = {name: f'exec {stand_ins} {name} "$@"' for name in STAND_INS} | dict.fromkeys(INERT, "")
        # The real one only where gputriage names a BMC: without -H it would ask this machine's.
        scripts["ipmitool"] = f'case " $* " in *" -H 127.0.0.1 "*) exec {shutil.which("ipmitool")} "$@" ;; esac'
        scripts["jsonschema"] = 'exec /usr/bin/jsonschema "$@"'  # Debian's, whatever else is on the PATH
        for name, script in scripts.items():
            write(folder / name, "#!/bin/sh", script)
            (folder / name).chmod(0o755)
        for name in REAL:
            (folder / name).symlink_to(shutil.which(name))

    def run_block(self, script, folder):
        """Gives what it printed, and fails unless every gputriage command in it ran and succeeded."""
        acted_on = re.sub(r"\bsudo (?!gputriage)[^;&|<>\n]*", "", without_comments(script))
        self.assertNotRegex(acted_on, r"(^|[\s<>=\"'])(~|\.\.)?/", "A path leaves the scratch folder")
        statuses = folder / "statuses"
        statuses.write_text("")
        environment = {"PATH": str(self.folder / "bin"), "LD_LIBRARY_PATH": str(FAKES), "MODEL": "llama"}
        environment |= {"MANUAL_RIG": json.dumps(self.rig), "MANUAL_STATUSES": str(statuses), "TMPDIR": str(folder)}
        environment |= {"GPUTRIAGE_BMC_USER": USER, "GPUTRIAGE_BMC_PASSWORD": PASSWORD}
        environment |= {"GPUTRIAGE_LOCK_DIR": str(self.folder / "locks")}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [shutil.which("bash"), "-euo", "pipefail", "-c", script]
        with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams) as shell:
            try:
                printed, errors = shell.communicate(timeout=300)
            except subprocess.TimeoutExpired:
                os.killpg(shell.pid, signal.SIGKILL)
                raise
        ended = statuses.read_text().split()
        self.assertEqual({str(shell.returncode), *ended}, {"0"}, f"\n{script}\n{errors}")
        self.assertGreaterEqual(len(ended), len(CALL.findall(without_comments(script))), f"Not all ran of\n{script}")
        return printed

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "dev").symlink_to(self.folder / "bin/dev")
        for name in ("deploy", "schemas"):
            (folder / name).symlink_to(ROOT / name)
        return folder

    def run_page(self, page):
        folder, printed = self.new_folder(), ""
        for block in page.blocks:
            if block.language == "sh":
                if "submit.sh" in block.text:
                    copy(self.fixtures / "archive", folder / "archive")
                printed = self.run_block(block.text, folder)
            elif block.language == "text":
                missing = first_missing_part(block.text, printed)
                self.assertIsNone(missing, f"The sample at line {block.line} is not in:\n{printed[:3000]}")
        shutil.rmtree(folder)

    def test_the_commands_run_and_print_the_samples(self):
        with ThreadPoolExecutor(2) as pool:
            for page, outcome in [(page, pool.submit(self.run_page, page)) for page in all_pages()]:
                with self.subTest(page.name):
                    outcome.result()

    def test_the_sample_files_are_read(self):
        folder = self.new_folder()
        for number, table in enumerate(Page(ROOT / "docs/job-records.md").code("csv")):
            write(folder / f"records/{number}.csv", table)
        inputs = json.loads(self.run_block("gputriage faults records/ --strict --json", folder))["inputs"]
        self.assertCountEqual([each["format"] for each in inputs], ["fault-history-csv", "inventory", "lifetimes"])
        write(folder / "heat.toml", *Page(ROOT / "docs/thermal.md").code("toml"))
        write(folder / "site.toml", "[server]", 'heat_model = "heat.toml"')
        self.run_block("gputriage simulate requests.csv --config site.toml --policy static", folder)

    def test_a_wrong_command_or_a_foreign_address_is_noticed(self):
        wrong = {
            "gputriage summary air/ --jsn": "--jsn",
            "gputriage summary absent.csv && date\ndate": "absent.csv",
            "if false; then\ngputriage summary air/\nfi": "Not all ran",
            "unlisted-program": "not found",
            "gputriage summary http://gpu07.invalid/": "not the test's own",
            "gputriage control --config site.toml": "Only control.toml",
            "cat ../backfill": "leaves the scratch folder",
        }
        for script, complaint in wrong.items():
            with self.subTest(script), self.assertRaisesRegex(AssertionError, complaint):
                self.run_block(script, self.new_folder())
        self.assertEqual(first_missing_part("one\n...\nthree\n...\ntwo\n", "one two three"), "two")
