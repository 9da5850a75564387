"""The pages of `thermal`, `usage`, `faults` and `stragglers` for the demo cluster, in a real browser."""

import json
import re

from selenium.webdriver import ActionChains

from browser import PageTest
from harness import eventually, run_gputriage

MARKUP_HOST = "</script><marquee>"


class DemoPageTest(PageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.folder / "cluster"
        cls.page = cls.folder / "page.html"
        run_gputriage("demo", "--out", cls.cluster)

    def setUp(self):
        self.open(self.page)

    def readout(self, selector):
        ActionChains(self.browser, duration=0).move_to_element(self.find(selector)).perform()
        return "".join(self.texts(".tooltip"))


class ThermalPageTest(DemoPageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        run_gputriage("thermal", cls.cluster, "--html", cls.page)

    def test_an_interval_sorts_by_its_numbers(self):
        table = next(table for table in self.find_all("table") if "Slot factor" in table.text)
        self.browser.execute_script("arguments[0].querySelectorAll('th button')[6].click()", table)
        lows = [float(cell.text.split()[0]) for cell in table.find_elements("css selector", "td:nth-child(7)")]
        self.assertLess(lows[0], lows[-1])
        self.assertEqual(lows, sorted(lows))

    def test_hot_points_are_red(self):
        red, green, blue = map(int, re.findall(
            r"\d+", self.find(".scatter .marker[data-readout^=hot] path").value_of_css_property("fill")))
        self.assertGreater(red, 2 * max(green, blue))

    def test_minutes_are_read_off_without_needless_digits(self):
        self.readout(".plot")
        self.assertRegex(self.texts(".chart .place")[0], r"^Minutes from the start: \d+$")

    def test_back_undoes_next(self):
        first = self.texts(".picked h3")
        self.find(".picker button:last-of-type").click()
        self.assertNotEqual(self.texts(".picked h3"), first)
        self.browser.back()
        eventually(lambda: self.texts(".picked h3") == first)


class UsagePageTest(DemoPageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        records = cls.cluster / "slurm" / "sacct.txt"
        records.write_text(records.read_text().replace("|chen|", f"|{MARKUP_HOST}|"))
        run_gputriage("usage", cls.cluster, "--since", "2026-02-28", "--html", cls.page)

    def parts(self, selector=".bars"):
        script = "return [...document.querySelectorAll(arguments[0])].map(part => " \
                 "[part.dataset.readout, getComputedStyle(part).fill])"
        return self.browser.execute_script(script, selector + " .part")

    def test_each_line_has_one_colour_of_its_own_in_every_chart(self):
        self.assertEqual(len(self.find_all(".bars")), 2)
        pairs = {(readout.split(" · ")[1].split(":")[0], fill) for readout, fill in self.parts()}
        self.assertEqual([len(pairs), len(dict(pairs)), len({fill for _, fill in pairs})], [8, 8, 8])

    def test_the_ledger_is_the_picture_that_diagnose_draws(self):
        self.assertEqual(len(self.find_all(".ledger-line")), 8)

    def test_the_days_are_columns_in_order(self):
        days = dict.fromkeys(readout[:10] for readout, _ in self.parts(".bars .points"))
        self.assertEqual(list(days), ["2026-02-28", "2026-03-01", "2026-03-02"])

    def test_a_user_named_like_markup_stays_text(self):
        self.assertIn(MARKUP_HOST, self.texts(".bars .lane > :first-child"))
        self.assertEqual(self.find_all("marquee"), [])


class FaultsPageTest(DemoPageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        record = {
            "__REALTIME_TIMESTAMP": "1772000000000000",
            "_HOSTNAME": MARKUP_HOST,
            "_TRANSPORT": "kernel",
            "MESSAGE": "NVRM: Xid (PCI:0000:18:00): 79, pid=1, name=<marquee>, GPU has fallen off the bus.",
        }
        (cls.cluster / "kernel" / "markup.json").write_text(json.dumps(record) + "\n")
        run_gputriage("faults", cls.cluster, "--html", cls.page)

    def lane(self, host):
        names = self.texts(".timeline .lane > :first-child")
        index = next(i for i, name in enumerate(names) if name.startswith(host))
        return f".timeline .lane:nth-child({index + 1})"

    def test_the_timeline_shows_the_planted_faults_and_tells_their_times(self):
        self.assertGreaterEqual(len(self.find_all(self.lane("node11") + " .marker")), 7)
        readouts = [marker.get_attribute("data-readout") for marker in self.find_all(self.lane("node14") + " .marker")]
        self.assertIn("2026-03-01 22:48:00 UTC", "".join(readouts))

    def test_an_estimate_lies_inside_its_interval(self):
        interval = self.find(".estimates .lane g line").rect
        marker = self.find(".estimates .lane .marker path").rect
        self.assertLess(interval["x"], marker["x"])
        self.assertLess(marker["x"] + marker["width"], interval["x"] + interval["width"])
        self.assertIn(self.texts(".estimates .reading")[0], self.readout(".estimates .track"))

    def test_the_graph_leads_down_the_memory_chain(self):
        tops = {node.text: node.rect["y"] for node in self.find_all(".graph .node")}
        chain = [next(top for name, top in tops.items() if code in name) for code in ("48", "63", "94")]
        self.assertLess(chain[0], chain[1])
        self.assertLess(chain[1], chain[2])

    def test_a_host_named_like_markup_stays_text(self):
        self.assertIn("79", self.readout(self.lane(MARKUP_HOST) + " .marker path"))
        self.assertEqual(self.find_all("marquee"), [])
        self.assertEqual(len(self.find_all("script")), 3)


class StragglersPageTest(DemoPageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        run_gputriage("stragglers", cls.cluster / "traces" / "job-4109", "--html", cls.page)

    def test_the_slow_worker_stands_out_in_the_map(self):
        self.assertIn("node03 GPU 5", self.texts(".finding .meta")[0])
        cells = self.find(".heat-map").find_elements("css selector", ".heat")
        self.assertEqual([rank for rank, cell in enumerate(cells) if float(cell.text) > 1.1], [5])

    def test_a_job_is_not_called_job_twice(self):
        self.assertNotIn("Job job", self.find("main").text)

    def test_steps_are_whole_numbers(self):
        self.assertEqual(list(filter(None, self.texts(".dygraph-axis-label-x"))), ["100", "101", "102", "103"])

    def test_the_step_times_are_drawn(self):
        self.assertGreater(self.coloured_pixels(self.find(".plot canvas:first-of-type")), 500)
