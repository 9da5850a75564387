"""Runs the built program and opens its pages in headless Chromium or Firefox."""

import base64
import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote, unquote

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.firefox.service import Service as FirefoxService

from harness import output_of

CHROMIUM_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,1000",
)
SHOWN = ".view:not([hidden])"


def find_program(name):
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not on the PATH; ./dev integration installs it")
    return path


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = find_program("chromium")
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without it
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(find_program("chromedriver")), options=options)


def start_firefox():
    if shutil.which("geckodriver") is None:
        raise unittest.SkipTest("geckodriver is not on the PATH; ./dev integration installs it with micromamba")
    options = webdriver.FirefoxOptions()
    options.binary_location = find_program("firefox-esr")
    for flag in ("--headless", "--width=1280", "--height=1000"):
        options.add_argument(flag)
    # Offline, it asks no server for updates or settings.
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(service=FirefoxService(find_program("geckodriver"), log_path=os.devnull), options=options)


class Printout:
    """What a browser prints, as poppler reads it."""

    def __init__(self, browser, folder):
        self.path = Path(tempfile.mkdtemp(dir=folder)) / "page.pdf"
        self.path.write_bytes(base64.b64decode(browser.print_page()))
        self.text = output_of(find_program("pdftotext"), "-layout", self.path, "-")

    def width_of_ink(self, pattern):
        """The share of the paper's width in which some page has a pixel that matches the three bytes of `pattern`."""
        output_of(find_program("pdftoppm"), "-r", "150", self.path, self.path.with_suffix(""))
        columns = set()
        for picture in self.path.parent.glob("*.ppm"):
            _, size, _, pixels = picture.read_bytes().split(b"\n", 3)
            width = int(size.split()[0])
            columns |= {found.start() // 3 % width for found in re.finditer(pattern, pixels) if found.start() % 3 == 0}
        return len(columns) / width


class PageTest(unittest.TestCase):
    """In Chromium, every test fails if its page wrote to the console or asked for anything but itself."""

    start_browser = staticmethod(start_chromium)

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.browser = cls.start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def open(self, page, target=None):
        self.doCleanups()  # checks a page that the test opened before
        self.browser.get("about:blank")
        if isinstance(self.browser, webdriver.Chrome):
            self.browser.get_log("performance")
            self.addCleanup(self.assert_quiet, page)
        self.browser.get(page.as_uri() + (f"#{quote(target, safe='')}" if target else ""))

    def assert_quiet(self, page):
        self.assertEqual([entry["message"] for entry in self.browser.get_log("browser")], [])
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
        self.assertEqual({url.split("#")[0] for url in urls if not url.startswith("data:")}, {page.as_uri()})

    def find(self, selector):
        """The first match, scrolled to the middle of the window."""
        element = self.browser.find_element(By.CSS_SELECTOR, selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def find_all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)", selector)

    def follow(self, within, target):
        self.find(f'{within} a[href="#{quote(target, safe="")}"]').click()
        self.wait_for_frame()

    def search(self, words):
        self.browser.find_element(By.CSS_SELECTOR, ".finder input").send_keys(words, Keys.ENTER)
        self.wait_for_frame()

    def address(self):
        return unquote(self.browser.execute_script("return location.hash.slice(1)"))

    def wait_for_frame(self):
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def coloured_pixels(self, canvas):
        """Leaves out the greys of axes and grid lines."""
        return self.browser.execute_script("""
            const [canvas] = arguments;
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let i = 0; i < data.length; i += 4) count += data[i + 3] > 100 && Math.abs(data[i] - data[i + 2]) > 60;
            return count;""", canvas)
