"""BMCs on loopback: OpenIPMI's simulator and a Redfish mock. All their values are synthetic."""

import base64
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from harness import FAKES, MockServer, QuietHandler

USER = "reader"
PASSWORD = "s3cret:of-bmc"  # ipmi_sim takes no spaces
WATTS, DEGREES = 6, 1  # IPMI's unit codes


def sensor_commands(number, name, unit, value):
    """A sensor and its full record. A reading has 8 bits, so watts come in steps of 50."""
    kind, step = (0x0B, 50) if unit == WATTS else (0x01, 1)
    body = [0x20, 0, number, 7, 1, 0x45, 0x40, kind, 1, *[0] * 7, unit, 0, 0, step, *[0] * 9, 0xFF, *[0] * 12]
    body += [0xC0 | len(name), *name.encode()]
    record = " ".join(hex(byte) for byte in [number, 0, 0x51, 1, len(body), *body])
    no_events = " ".join(["0" * 15] * 4)
    return (
        f"sensor_add 0x20 0 {number} {kind} 0x01\n"
        f"sensor_set_value 0x20 0 {number} {value // step} 0\n"
        f"sensor_set_event_support 0x20 0 {number} enable scanning none {no_events}\n"
        f"main_sdr_add 0x20 {record}\n"
    )


def wait_for_udp_port(port, process):
    deadline = time.monotonic() + 30
    while f"0100007F:{port:04X} " not in Path("/proc/net/udp").read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError("ipmi_sim did not start")
        time.sleep(0.02)


@contextmanager
def ipmi_bmc(folder, sensors, dcmi_w=None):
    """Yields the port. `sensors` holds (name, unit, value). The simulator gives DCMI to the admin level only."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    auths = "".join(f"allowed_auths_{level} md5\n" for level in ("callback", "user", "operator", "admin"))
    plugin = "" if dcmi_w is None else f'loadlib "{FAKES}/libipmi-sim-dcmi.so.1" "x"\n'
    (folder / "lan.conf").write_text(
        f'name "sim"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 {port}\npriv_limit admin\n{auths}'
        f'guid {"a1" * 16}\nendlan\nuser 2 true "{USER}" "{PASSWORD}" admin 10 md5\n{plugin}'
    )
    (folder / "sim.emu").write_text(
        "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nsel_enable 0x20 100 0x0a\n"
        + "".join(sensor_commands(number, *sensor) for number, sensor in enumerate(sensors, 1))
        + "mc_enable 0x20\n"
    )
    (folder / "state").mkdir()
    command = ["ipmi_sim", "-c", "lan.conf", "-f", "sim.emu", "-s", "state", "-n"]
    environment = {**os.environ, "FAKE_DCMI_WATTS": str(dcmi_w)}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for_udp_port(port, process)
            yield port
        finally:
            process.kill()


def make_certificate(folder, name="IP:127.0.0.1"):
    certificate, key = folder / "bmc.pem", folder / "bmc.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        + ["-subj", "/CN=bmc", "-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    return certificate, key


@contextmanager
def redfish_bmc(certificate, resources, before_answer=lambda path: None):
    """Serves HTTPS, and yields the address."""
    authorization = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    class Handler(QuietHandler):
        def do_GET(self):
            before_answer(self.path)
            status = 200 if self.path in resources else 404
            if self.headers["Authorization"] != authorization:
                status = 401
            body = json.dumps({"@odata.id": self.path, **resources[self.path]} if status == 200 else {}).encode()
            self.answer(status, body)

    with MockServer(Handler, certificate) as server:
        yield server.url
