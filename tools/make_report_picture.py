"""Makes docs/report.png, the README's picture of the page, from the demo's synthetic cluster.

Run it with /usr/bin/python3 after ./dev integration has built the program and installed the browser.
"""

import base64
import sys
import tempfile
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WIDTH_PX = 1280


def main() -> None:
    sys.path.insert(0, str(ROOT / "tests" / "integration"))
    run_gputriage = import_module("harness").run_gputriage
    with tempfile.TemporaryDirectory() as folder, import_module("browser").start_chromium() as browser:
        cluster, page = Path(folder, "cluster"), Path(folder, "report.html")
        run_gputriage("demo", "--out", cluster)
        run_gputriage("diagnose", cluster, "--price-per-gpu-hour", "2.5", "--html", page)
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})

        def resize(height_px: int) -> None:
            screen = {"width": WIDTH_PX, "height": height_px, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

        resize(800)
        browser.get(page.as_uri())
        browser.execute_script("document.querySelector('.period').append(' · a synthetic cluster')")
        resize(browser.execute_script(
            "return Math.round(document.querySelector('.fleet-map').getBoundingClientRect().bottom) + 20"))
        picture = base64.b64decode(browser.get_screenshot_as_base64())
    (ROOT / "docs" / "report.png").write_bytes(picture)


if __name__ == "__main__":
    main()
