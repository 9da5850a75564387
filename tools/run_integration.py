"""Runs tests/integration/test_NAME.py for each NAME given, or all of them, and counts the results."""

import sys
import unittest
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "integration"


def main(names: list[str]) -> int:
    known = sorted(path.stem.removeprefix("test_") for path in FOLDER.glob("test_*.py"))
    for name in names:
        if name not in known:
            print(f"There is no integration test named {name!r}. Choose from: {', '.join(known)}", file=sys.stderr)
            return 2
    suite = unittest.TestSuite(
        unittest.TestLoader().discover(str(FOLDER), pattern=f"test_{name}.py") for name in names or known
    )
    result = unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(suite)
    # Each failed subtest is listed by itself; count the test that holds it once.
    failed = len({getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors})
    skipped = len(result.skipped)
    passed = max(0, result.testsRun - failed - skipped)
    print(f"{passed + failed + skipped} tests: {passed} passed, {failed} failed, {skipped} skipped")
    return 0 if result.wasSuccessful() and result.testsRun > 0 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
