"""The HTML report of synthetic fleets, in a real browser."""

import random

from selenium.webdriver import ActionChains

from browser import SHOWN, PageTest
from harness import run_gputriage

MARKUP_HOST = "</script><b>"
START_S = 1772366400  # 2026-03-01 12:00:00 UTC
STEP_S = 10
PEAK_C = 83


def write_report(folder, gpus_by_host, samples, peak_host):
    """GPU n runs within a degree of 50 + n °C. One sample of `peak_host`'s GPU 2 is PEAK_C."""
    noise = random.Random(1)
    with open(folder / "fleet.csv", "w") as log:
        log.write("timestamp,host,gpu,power_w,temp_c,sm_clock_mhz\n")
        for sample in range(samples):
            for host, gpus in gpus_by_host.items():
                for gpu in range(gpus):
                    is_peak = (host, gpu, sample) == (peak_host, 2, samples // 3)
                    temp_c = PEAK_C if is_peak else 50 + gpu + noise.randint(-1, 1)
                    log.write(f"{START_S + sample * STEP_S},{host},{gpu},{noise.randint(550, 650)},{temp_c},1980\n")
    run_gputriage("diagnose", folder / "fleet.csv", "--html", folder / "report.html")
    return folder / "report.html"


class SmallFleetTest(PageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        hosts = {"node1": 8, "node2": 8, "node3": 8, "node4": 8, MARKUP_HOST: 7}
        cls.page = write_report(cls.folder, hosts, samples=361, peak_host="node3")

    def setUp(self):
        self.open(self.page)

    def pick(self, host):
        self.search(host)
        self.assertEqual(self.texts(f"{SHOWN} h1"), [host])

    def test_the_answer_comes_first_and_then_the_fleet_and_the_findings(self):
        self.assertIn("39 GPUs", self.texts(".overview-screen")[0])
        self.assertEqual(self.texts("h2")[:3], ["The fleet", "Timeline", "Findings"])

    def test_every_chart_is_drawn(self):
        self.pick(MARKUP_HOST)
        plots = self.find_all(".picked .plot canvas:first-of-type")
        self.assertEqual(len(plots), 3)
        for canvas in plots:
            self.assertGreater(self.coloured_pixels(canvas), 500)

    def test_a_host_named_like_markup_stays_text(self):
        self.pick(MARKUP_HOST)
        ActionChains(self.browser).move_to_element(self.find(".picked .plot")).perform()
        self.assertIn(MARKUP_HOST, self.texts(".finding .meta a"))
        self.assertIn(MARKUP_HOST, self.texts(".heat-map td a"))
        self.assertEqual(self.find_all("b:not(.key b, .check > div > b, .ledger b)"), [])
        self.assertEqual(len(self.find_all("script")), 3)

    def test_a_finding_links_to_its_host(self):
        link = self.find(".finding .meta a")
        host = link.text.split(" GPU")[0]
        link.click()
        self.wait_for_frame()
        self.assertEqual(self.texts(f"{SHOWN} h1"), [host])

    def test_dragging_zooms_every_chart_of_the_section_and_reset_undoes_it(self):
        whole = ["2026-03-01 12:00:00 to 2026-03-01 13:00:00 UTC"] * 3
        self.pick("node3")
        self.assertEqual(self.texts(".picked .chart .place"), whole)
        self.assertIn(f"highest {PEAK_C} (GPU 2)", self.texts(".picked .extremes")[0])
        drag = ActionChains(self.browser, duration=0).move_to_element(self.find(".picked .plot")).click_and_hold()
        drag.move_by_offset(200, 0).release().move_to_element(self.find(".picked .chart h4")).perform()
        zoomed = self.texts(".picked .chart .place")
        self.assertRegex(zoomed[0], r"12:2\d:\d\d to 2026-03-01 12:4\d")
        self.assertEqual(zoomed, [zoomed[0]] * 3)
        self.assertIn("highest 58 (GPU 7)", self.texts(".picked .extremes")[0])
        self.find(".picked .reset").click()
        self.assertEqual(self.texts(".picked .chart .place"), whole)

    def test_the_legend_reads_off_values_and_hides_lines(self):
        self.pick("node3")
        ActionChains(self.browser).move_to_element(self.find(".picked .plot")).perform()
        self.assertAlmostEqual(float(self.texts(".picked .key b")[5].split()[0]), 55, delta=1)
        self.find(".picked .chart .key:nth-child(3)").click()
        self.assertIn("highest 58 (GPU 7)", self.texts(".picked .extremes")[0])

    def test_a_heat_map_cell_tells_its_value(self):
        ActionChains(self.browser).move_to_element(self.find(".heat-map tr:last-child .heat:last-child")).perform()
        self.assertRegex("".join(self.texts(".tooltip")), r"^node4 · GPU 7: (56\.9|57\.[01]) °C$")

    def test_a_table_sorts_both_ways(self):
        self.pick("node1")
        header = self.find(".picked th button")
        orders = []
        for _ in range(2):
            header.click()
            orders.append([cell[-1] for cell in self.texts(".picked td:first-child")])
        self.assertCountEqual(orders, [list("01234567"), list("76543210")])

    def test_the_theme_follows_the_system_and_the_button(self):
        def background_red():
            return int(self.find("body").value_of_css_property("background-color")[5:].split(",")[0])

        self.assertGreater(background_red(), 200)
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.setEmulatedMedia", {"features": []})
        self.browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
        self.wait_for_frame()
        self.assertLess(background_red(), 50)
        self.find("button.theme").click()
        self.assertGreater(background_red(), 200)

    def test_the_policy_stops_a_script_that_is_not_the_pages_own(self):
        self.browser.execute_script("""const script = document.createElement('script');
            script.textContent = 'window.ran = true';
            document.body.append(script);""")
        self.assertIsNone(self.browser.execute_script("return window.ran"))
        self.assertIn("Content Security Policy", self.browser.get_log("browser")[0]["message"])


class ThousandNodesTest(PageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        hosts = {f"node{i:04}": 7 if i % 25 == 0 else 8 for i in range(1000)}
        cls.page = write_report(cls.folder, hosts, samples=120, peak_host="node0777")

    def setUp(self):
        self.open(self.page)

    def test_every_node_fits_and_only_one_is_drawn(self):
        self.assertEqual(len(self.find_all(".fleet-map .cell")), 1000)
        self.follow("nav", "group:Nodes")
        self.assertLess(self.page.stat().st_size, 10_000_000)
        self.assertEqual(len(self.texts(".picker option")), 1000)
        self.assertLess(len(self.find_all(".plot")), 10)

    def test_a_one_sample_peak_survives_for_the_fleet_and_for_its_node(self):
        self.assertIn(f"highest {PEAK_C}", self.texts(".extremes")[0])
        self.search("0777")
        self.assertEqual(self.texts(f"{SHOWN} h1"), ["node0777"])
        self.assertIn(f"highest {PEAK_C}", self.texts(".picked .extremes")[0])

    def test_the_heat_map_shows_all_nodes_and_leads_to_any(self):
        self.assertGreater(self.coloured_pixels(self.find(".overview")), 2000)
        self.find(".heat-map input").send_keys("0993")
        self.find(".heat-map td a").click()
        self.wait_for_frame()
        self.assertEqual(self.texts(f"{SHOWN} h1"), ["node0993"])

    def test_findings_can_be_filtered(self):
        self.assertGreater(len(self.find_all(".finding")), 10)
        self.find("[aria-label='Filter findings']").send_keys("node0975")
        self.assertEqual(self.texts(".finding .meta a"), ["node0975"])


class MixedIntervalsTest(PageTest):
    def test_the_fleet_mean_counts_a_host_between_its_samples(self):
        rows = [f"{START_S + s},{host},0,{power_w}" for s in range(0, 1201, STEP_S)
                for host, step_s, power_w in (("often", STEP_S, 600), ("seldom", 3 * STEP_S, 200)) if s % step_s == 0]
        (self.folder / "fleet.csv").write_text("\n".join(["timestamp,host,gpu,power_w", *rows, ""]))
        run_gputriage("diagnose", self.folder / "fleet.csv", "--html", self.folder / "report.html")
        self.open(self.folder / "report.html")
        plot = self.find(".plot")
        for offset in range(0, 40, 5):
            ActionChains(self.browser, duration=0).move_to_element_with_offset(plot, offset, 0).perform()
            self.assertIn("400", self.texts(".chart .legend")[0])
