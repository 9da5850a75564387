"""The page of `diagnose` for the demo cluster, as a reader uses it: in Chromium and Firefox, on a phone, on paper."""

import json
import re

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from browser import SHOWN, PageTest, Printout, start_firefox
from harness import eventually, run_gputriage

PRICE = 2.5
# The demo has 22 nodes of eight GPUs, logged for a quarter of a minute less than four hours.
GPU_HOURS = 22 * 8 * (4 - 15 / 3600)
ORANGE_INK = rb"[\xdc-\xf0][\x96-\xb4][\x00-\x38]"  # of a chart's second line, and of nothing else


def number_in(text):
    return float(re.search(r"\d[\d,]*(\.\d+)?", text).group().replace(",", ""))


class DemoDiagnosis(PageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.folder / "cluster"
        cls.page = cls.folder / "page.html"
        run_gputriage("demo", "--out", cls.cluster)
        run_gputriage("diagnose", cls.cluster, "--price-per-gpu-hour", str(PRICE), "--html", cls.page)

    def title(self):
        return self.texts(f"{SHOWN} h1")[0]

    def story(self):
        return self.texts(SHOWN)[0]

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        self.wait_for_frame()

    def box_of(self, element):
        return self.browser.execute_script("return arguments[0].getBoundingClientRect().toJSON()", element)

    def assert_in_view(self, element):
        box = self.box_of(element)
        width, height = self.browser.execute_script("return [innerWidth, innerHeight]")
        self.assertTrue(0 <= box["top"] < height and 0 <= box["left"] and box["right"] <= width, box)

    def section(self, title):
        return f"section:nth-of-type({self.texts('.view > section > h2').index(title) + 1})"


class ChromiumTest(DemoDiagnosis):
    def setUp(self):
        self.open(self.page)

    def test_the_first_screen_has_the_period_the_ledger_the_changes_and_the_actions_as_links(self):
        self.assertEqual(self.texts(".period a"), ["2026-03-02 08:00 to 11:59 UTC"])
        for selector in (".period a", "a.ledger-line", ".changes li a", ".actions li a"):
            self.assert_in_view(self.find_all(selector)[-1])
        self.assertIn("node20: forgotten drain", self.texts(".actions li a"))
        self.assertIn("node17: hung jobFirst seen 2026-03-02 10:10", self.texts(".changes li"))
        self.follow("", "line:hung")
        self.assertEqual(["Job 4110" in text for text in self.texts(".findings .message")], [True])

    def test_the_ledger_names_the_price_and_adds_up(self):
        self.assertIn("at 2.5 a GPU-hour", self.texts(".ledger .total")[0])
        for amounts, expected in ((".ledger .hours", GPU_HOURS), (".ledger .money", GPU_HOURS * PRICE)):
            total, *lines = map(number_in, self.texts(amounts))
            self.assertAlmostEqual(total, expected, delta=0.1)
            self.assertAlmostEqual(sum(lines), total, delta=0.4)

    def test_money_is_given_by_cause_finding_and_job_and_the_cards_add_up(self):
        costs = self.section("What the findings cost")
        total = number_in(self.texts(f"{costs} tfoot td:nth-child(2)")[0])
        for block in (2, 3):
            rows = self.texts(f"{costs} .blocks > :nth-child({block}) tbody td:nth-child(2)")
            self.assertAlmostEqual(sum(map(number_in, rows)), total, delta=0.1)
        cards = [text.split("worth")[1] for text in self.texts(".finding .cost") if "not in the total" not in text]
        self.assertAlmostEqual(sum(map(number_in, cards)), total, delta=0.1)
        jobs = self.section("Worst jobs")
        titles = self.texts(f"{jobs} th")
        killed = dict(zip(titles, self.texts(f"{jobs} tr:has(a[href$='3075']) td")))
        self.assertAlmostEqual(number_in(killed["Cost"]), PRICE * number_in(killed["Lost h"]), delta=0.2)

    def test_the_map_has_every_gpu_by_rack_and_leads_to_it(self):
        self.assertEqual(len(self.find_all(".rack .cell")), 22 * 8)
        self.assertIn("node09", self.texts(".rack")[self.texts(".rack h4").index("rack3")])
        self.assertEqual(len(self.find_all(".cell.fill-idle[data-readout^='node18']")), 7)
        self.assertEqual(len(self.find_all(".cell.fill-down[data-readout^='node20']")), 8)
        self.find(".cell.critical[data-readout^='node03 GPU 5']").click()
        self.assertEqual(self.title(), "node03 GPU 5")

    def test_the_timeline_shows_a_job_working_and_then_hung(self):
        self.search("node17")
        states = self.find(f"{SHOWN} .states")
        readouts = []
        for share in (-0.25, 0.25):
            ActionChains(self.browser, duration=0).move_to_element_with_offset(
                states, int(share * states.rect["width"]), 30).perform()
            readouts.append("".join(self.texts(f"{SHOWN} .tooltip")))
        self.assertRegex(readouts[0], "^node17 GPU . · working · job 4110")
        self.assertRegex(readouts[1], "^node17 GPU . · hung · job 4110 · 2026-03-02 10:10")
        self.assertEqual(self.texts(f"{SHOWN} .held a"), ["4110"])

    def test_a_link_to_a_gpu_shows_its_faults_and_says_that_no_telemetry_covers_them(self):
        self.follow(".finding .meta", "gpu:node11 GPU 3")
        self.assertIn("No telemetry covers", self.texts(f"{SHOWN} .opening")[0])
        self.assertEqual(len(self.find_all(f"{SHOWN} .mark[data-readout*='Xid 119']")), 7)
        for target in ("gpu:node14 GPU 0000:db:00", "gpu:node06 GPU 4"):
            self.open(self.page, target)
            self.assertIn("No telemetry covers", self.texts(f"{SHOWN} .opening")[0])
            self.assertEqual(len(self.find_all(f"{SHOWN} .mark.critical")), 1)
        self.open(self.page, "gpu:node10 GPU 1")
        self.assertNotIn("No telemetry", self.story())
        self.assertGreater(self.coloured_pixels(self.find(f"{SHOWN} .plot canvas:first-of-type")), 500)

    def test_back_and_reload_return_to_the_place(self):
        self.follow("nav", "group:Nodes")
        Select(self.find(f"{SHOWN} select")).select_by_visible_text("node10")
        self.find(f"{SHOWN} .picker button:last-of-type").click()
        after = self.title()
        self.assertEqual(self.address(), f"host:{after}")
        self.search("job 4103")
        self.follow(SHOWN, "host:node09")
        self.browser.refresh()
        self.assertEqual(self.title(), "node09")
        for title in ("Job 4103", after, "node10"):
            self.browser.back()
            eventually(lambda: self.title() == title)

    def test_back_returns_to_the_same_row_with_the_same_filter(self):
        self.find("[aria-label='Filter findings']").send_keys("Xid")
        shown = self.texts(".findings .message")
        link = self.find(".finding a[href$='3075']")
        top = self.box_of(link)["top"]
        link.click()
        self.assertRegex(self.story(), "killed by .*Xid 79.* on node14")
        self.follow("nav", "page:findings")
        for _ in range(2):
            self.browser.back()
        eventually(lambda: self.address() == "")
        self.assertEqual(self.texts(f"{SHOWN} .findings .message"), shown)
        self.assertAlmostEqual(self.box_of(self.browser.switch_to.active_element)["top"], top, delta=2)

    def test_back_and_reload_keep_a_tables_order_and_filter_and_a_timelines_range(self):
        def state():
            return self.texts(f"{SHOWN} :is(.table tbody tr, [aria-sort], .states-timeline h4, .node-name)")

        def leave_and_return():
            chosen = state()
            self.assertNotEqual(chosen, drawn)
            self.search("node02")
            self.browser.back()
            eventually(lambda: state() == chosen)
            self.browser.refresh()
            self.assertEqual(state(), chosen)

        drawn = state()
        incidents = self.section("Incidents")
        self.find(f"{incidents} .table th:nth-child(2) button").click()
        self.find(f"{incidents} .table input").send_keys("Xid")
        self.find(f"{incidents} .table .pager button").click()
        self.find(".states-timeline .choices button:last-child").click()
        self.find(".states-timeline .pager button").click()
        leave_and_return()
        self.search("node11")
        drawn = state()
        self.find(f"{SHOWN} .table th button").click()
        self.find(f"{SHOWN} .choices button:last-child").click()
        leave_and_return()

    def test_the_worst_jobs_all_lost_something(self):
        jobs = self.section("Worst jobs")
        costs = self.texts(f"{jobs} td:nth-child({self.texts(f'{jobs} th').index('Cost') + 1})")
        self.assertGreater(min(map(number_in, costs)), 0)

    def test_a_forgotten_drain_is_not_charged_to_the_workload(self):
        rows = self.texts(f"{self.section('What the findings cost')} .blocks > :nth-child(2) tbody td")
        self.assertEqual(rows[:3:2], ["scheduler", "608.0"])  # 8 GPUs for 76 hours

    def test_the_search_finds_that_one_or_says_why_not(self):
        for words, title in (("node03 GPU 3", "node03 GPU 3"), ("job 2500", "Job 2500"), ("node03", "node03")):
            self.search(words)
            self.assertEqual(self.title(), title)
        self.search("job 250")
        self.assertEqual(self.title(), "node03")
        self.assertIn("--job 250 ", self.texts(".results")[0])

    def test_a_job_and_a_node_open_with_their_own_findings(self):
        self.open(self.page, "job:2316")
        self.assertIn("2316", self.texts(f"{SHOWN} .finding a"))
        self.assert_in_view(self.find_all(f"{SHOWN} .finding")[0])
        self.open(self.page, "job:3075")
        self.assertEqual(len(self.find_all(f"{SHOWN} .mark.critical[data-readout*='Xid 79']")), 1)
        self.open(self.page, "host:node09")
        self.assertIn("nodes of rack3", self.texts(f"{SHOWN} .message")[0])
        self.assertEqual(self.texts(f"{SHOWN} .finding .meta a")[:2], ["node09", "node11"])

    def test_the_page_of_one_job_has_its_story_first_and_nothing_of_the_fleet(self):
        run_gputriage("diagnose", self.cluster, "--job", "4110", "--html", self.folder / "job.html")
        self.open(self.folder / "job.html")
        self.assertEqual(self.title(), "Job 4110")
        self.assertEqual(self.texts("h2")[:3], ["Timeline", "Findings", "Where it ran"])
        self.assertEqual(set(re.findall(r"node\d\d(?!\.)", self.texts("section:not(:last-child)")[0])), {"node17"})
        self.assertEqual(self.texts(".picked h3") + self.texts(".heat-map"), ["node17"])

    def test_the_keyboard_goes_on_from_where_a_link_lands(self):
        self.press(Keys.TAB)
        self.assertEqual(self.browser.switch_to.active_element, self.find_all(".finder input")[0])
        self.browser.execute_script("document.querySelector('.actions li a').focus()")
        self.press(Keys.ENTER, Keys.TAB)
        self.assertEqual(self.browser.switch_to.active_element.text, "node20")
        self.assert_in_view(self.browser.switch_to.active_element)
        self.press(Keys.ENTER, Keys.TAB)
        self.assertEqual(self.browser.switch_to.active_element.get_attribute("aria-label"), "Nodes")
        self.press(Keys.TAB, Keys.TAB, Keys.ENTER, Keys.ENTER)
        self.assertRegex(self.texts(f"{SHOWN} .picker .note")[0], "^3 of 22")
        self.press("/", "4110", Keys.ENTER)
        self.assertEqual(self.title(), "Job 4110")

    def test_the_menu_shows_every_entry(self):
        self.addCleanup(self.browser.set_window_size, 1280, 1000)
        for width in (1280, 1920):
            self.browser.set_window_size(width, 800)
            entries = self.find_all("nav a")
            self.assertLessEqual(set(self.texts("h2")), {entry.text for entry in entries})
            for entry in entries:
                self.assert_in_view(entry)

    def test_copied_goes_back_to_copy(self):
        button = self.find(".command button")
        self.browser.execute_script("""window.labels = [];
            new MutationObserver(() => labels.push(arguments[0].textContent)).observe(arguments[0], {childList: true})
            """, button)
        button.click()
        eventually(lambda: len(self.browser.execute_script("return labels")) == 2)
        self.assertRegex(" ".join(self.browser.execute_script("return labels")), "^(Copied|Selected) Copy$")

    def test_the_demos_own_readme_and_page_are_no_inputs(self):
        self.assertNotRegex(self.page.read_text(), r"README|report\.html")

    def test_paper_has_the_curves(self):
        self.open(self.page, "gpu:node10 GPU 1")
        self.assertGreater(Printout(self.browser, self.folder).width_of_ink(ORANGE_INK), 0.4)

    def test_paper_has_every_row_and_column_whatever_the_filter(self):
        incidents = self.section("Incidents")
        self.find("[aria-label='Filter findings']").send_keys("node20")
        self.find(f"{incidents} .table input").send_keys("node14")
        text = Printout(self.browser, self.folder).text
        incident_count = json.loads(run_gputriage("faults", self.cluster, "--json"))["incident_count"]
        self.assertGreater(incident_count, 16)
        self.assertEqual(len(re.findall(r"^ *2026-\d\d-\d\dT\d.* node\d\d +0000:", text, re.M)), incident_count)
        for sheet in text.split("\f"):
            if re.search(r"^ *2026-\d\d-\d\dT\d.* node\d\d +0000:", sheet, re.M):
                self.assertIn("NVIDIA's action", sheet)
        self.assertIn("scancel 4110", text.split("Timeline")[1])
        self.assertEqual(len(self.find_all(".finding")), 1)

    def test_a_phone_cuts_off_no_chart_and_no_map(self):
        # Firefox has no window that narrow.
        frame = self.folder / "phone.html"
        frame.write_text('<iframe src="page.html" width="390" height="800" style="border: 0"></iframe>')
        self.doCleanups()
        self.browser.get(frame.as_uri())
        self.browser.switch_to.frame(0)
        self.addCleanup(self.browser.switch_to.default_content)
        self.assertEqual(self.browser.execute_script("""
            const width = document.documentElement.clientWidth;
            return [...document.querySelectorAll('.heat, .marker path, .mark, .cell, .plot canvas, .card, .bar > *')]
                .filter((part) => part.getBoundingClientRect().right > width).map((part) => part.className)"""), [])
        self.assertGreater(len(self.find_all(".heat")), 300)
        self.find(".unfold").click()
        self.follow("nav", "page:checks")
        self.assert_in_view(self.find_all(".check")[0])
        self.assertFalse(self.find_all("nav")[0].is_displayed())


class FirefoxTest(ChromiumTest):
    start_browser = staticmethod(start_firefox)


class RecordsTest(DemoDiagnosis):
    def test_a_cards_page_quotes_each_incidents_own_line(self):
        logs = "".join(path.read_text() for path in (self.cluster / "kernel").glob("node11*"))
        logged = set(re.findall(r"\): 119, (pid=\d+)", logs))
        self.assertEqual(len(logged), 7)
        run_gputriage("diagnose", self.cluster, "--gpu", "node11:3", "--html", self.folder / "card.html")
        self.open(self.folder / "card.html")
        self.assertEqual(set(re.findall(r"pid=\d+", self.story())), logged)

    def test_a_restart_alone_does_not_show_that_a_lost_gpu_is_back(self):
        run_gputriage("faults", self.cluster, "--html", self.folder / "faults.html")
        self.open(self.folder / "faults.html")
        [lost] = [text for text in self.texts(".finding") if "Xid 79" in text]
        self.assertIn("Nothing that was read shows that the GPU came back", lost)

    def test_a_long_timeline_is_marked_in_months(self):
        run_gputriage("diagnose", self.cluster, "--since", "2025-09-15", "--html", self.folder / "long.html")
        self.open(self.folder / "long.html")
        self.assertEqual(self.texts(".states-timeline .ticks text"),
                         ["2025-10", "2025-11", "2025-12", "2026-01", "2026-02", "2026-03"])


class TouchTest(DemoDiagnosis):
    def test_a_swipe_over_a_chart_moves_the_page_and_not_the_chart(self):
        command = self.browser.execute_cdp_cmd
        command("Emulation.setDeviceMetricsOverride", dict(width=390, height=700, deviceScaleFactor=1, mobile=True))
        command("Emulation.setTouchEmulationEnabled", {"enabled": True})
        self.open(self.page, "host:node10")
        plot = self.find(f"{SHOWN} .plot")
        before = self.box_of(plot)["top"]
        command("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": 200, "y": before + 150}]})
        for step in range(1, 11):
            point = {"x": 200 - 3 * step, "y": before + 150 - 15 * step}
            command("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [point]})
        command("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        eventually(lambda: self.box_of(plot)["top"] < before - 50)
        self.assertFalse(any(button.is_displayed() for button in self.find_all(f"{SHOWN} .reset")))
