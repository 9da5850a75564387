"""What the controller writes to, on loopback: a Redfish CDU mock, a libmodbus server and a real HAProxy.

The two mocks have synthetic values and a mode: "ok", "refuse" (writes fail), "ignore" (writes are accepted and lost)
or "silent" (nothing is answered).
"""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fake_bmcs import FAKES

CONNECTOR = "/redfish/v1/ThermalEquipment/CDUs/1/SecondaryCoolantConnectors/1"
SUPPLY, FLOW = "SupplyTemperatureControlCelsius", "FlowControlLitersPerMinute"


class CduHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("ETag", self.server.etag())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        if self.server.mode == "silent":
            self.rfile.read()  # until the client gives up
        elif self.path != CONNECTOR:
            self.answer(404)
        else:
            self.answer(200, json.dumps(self.server.controls).encode())

    def do_PATCH(self):
        cdu = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with cdu.lock:
            cdu.writes += [(name, change["SetPoint"]) for name, change in body.items()]
            if cdu.mode in ("refuse", "silent") or self.path != CONNECTOR:
                status = 400
            elif self.headers["If-Match"] != cdu.etag():
                status = 412
            else:
                status = 204
            if status == 204 and cdu.mode == "ok":
                for name, change in body.items():
                    cdu.set(name, change["SetPoint"])
        self.answer(status)


class Cdu(ThreadingHTTPServer):
    def __init__(self, supply_c, flow):
        super().__init__(("127.0.0.1", 0), CduHandler)
        self.url = f"http://127.0.0.1:{self.server_port}{CONNECTOR}"
        self.controls = {
            SUPPLY: {"SetPoint": supply_c, "ControlMode": "Automatic"},
            FLOW: {"SetPoint": flow, "ControlMode": "Automatic"},
        }
        self.mode = "ok"
        self.writes = []  # (control, value) of every request, whatever became of it
        self.version = 0
        self.lock = threading.Lock()

    def handle_error(self, *_):
        """Clients are killed in the middle of requests."""

    def etag(self):
        return f'W/"{self.version}"'

    def get(self, control):
        return self.controls[control]["SetPoint"]

    def set(self, control, value):
        self.controls[control]["SetPoint"] = value
        self.version += 1


@contextmanager
def redfish_cdu(supply_c=30, flow=100):
    with Cdu(supply_c, flow) as cdu:
        threading.Thread(target=cdu.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield cdu
        finally:
            cdu.shutdown()


class ModbusDevice:
    def __init__(self, process):
        self.process = process
        self.address = f"127.0.0.1:{int(process.stdout.readline())}"

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def get(self, register):
        return self.ask(f"get {register}")

    def set(self, register, word):
        self.ask(f"set {register} {word}")

    def set_mode(self, mode):
        self.ask(f"mode {mode}")

    def write_count(self):
        return self.ask("writes")


@contextmanager
def modbus_device(registers=None):
    """`registers` maps numbers below 100 to their first words."""
    pipe = subprocess.PIPE
    with subprocess.Popen([FAKES / "fake_modbus"], stdin=pipe, stdout=pipe, text=True) as process:
        device = ModbusDevice(process)
        for register, word in (registers or {}).items():
            device.set(register, word)
        yield device


class Haproxy:
    def __init__(self, address, port):
        self.address = address  # of the runtime API
        self.port = port  # of the frontend

    def ask(self, command):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(10)
            connection.connect(self.address)
            connection.sendall(command.encode() + b"\n")
            with connection.makefile() as answer:
                return answer.read().strip()

    def routing(self):
        """Each server's weight and maxconn, by its name."""
        names, *rows = (line.split(",") for line in self.ask("show stat -1 4 -1").splitlines())
        servers = (dict(zip(names, row)) for row in rows)
        return {each["svname"]: (int(each["uweight"]), int(each["slim"] or 0)) for each in servers}


@contextmanager
def haproxy(folder, servers, level="admin", options="weight 100"):
    """`servers` maps names to ports on loopback. Their backend is `engines`."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as frontend:
        proxy = Haproxy(str(folder / "haproxy.sock"), frontend.getsockname()[1])
        (folder / "haproxy.cfg").write_text(
            f"global\n maxconn 400\n nbthread 1\n stats socket {proxy.address} level {level}\n"
            "defaults\n mode http\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n"
            f"frontend requests\n bind fd@{frontend.fileno()}\n default_backend engines\n"
            "backend engines\n balance leastconn\n"
            + "".join(f" server {name} 127.0.0.1:{port} {options}\n" for name, port in servers.items())
        )
        command = ["haproxy", "-db", "-q", "-f", folder / "haproxy.cfg"]
        with subprocess.Popen(command, pass_fds=[frontend.fileno()]) as process:
            try:
                wait_for_haproxy(proxy, process)
                yield proxy
            finally:
                process.kill()


def wait_for_haproxy(proxy, process):
    deadline = time.monotonic() + 30
    while True:
        try:
            proxy.ask("show info")
            return
        except OSError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
