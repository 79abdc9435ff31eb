"""The report in Firefox, which geckodriver drives by the WebDriver protocol on the loopback."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import requests

import graphsom as gs
from tests.browser import PIXEL

# Firefox itself is to contact nothing, and no name resolves.
_QUIET = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox:
    def __init__(self, address, binary, downloads):
        self._http, self._address, self._downloads = requests.Session(), address, downloads
        self._http.trust_env = False
        saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
        saving["browser.download.alwaysOpenPanel"] = False
        arguments = ["-headless", "--width=1280", "--height=900"]
        options = {"binary": binary, "args": arguments, "prefs": _QUIET | saving}
        wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": 30_000}}
        session = self._post("session", capabilities={"alwaysMatch": wanted})
        self._address += f"/session/{session['sessionId']}"

    def _post(self, command, **body):
        answer = self._http.post(f"{self._address}/{command}", json=body, timeout=120)
        assert answer.ok, answer.text
        return answer.json()["value"]

    def close(self):
        self._http.delete(self._address, timeout=60)

    def open(self, path):
        self._post("url", url=path.as_uri())
        self.find("//body[@aria-busy='false']")

    def find(self, xpath):
        [element] = self._post("element", using="xpath", value=xpath).values()
        return element

    def click(self, xpath):
        self._post(f"element/{self.find(xpath)}/click")

    def run(self, script):
        return self._post("execute/sync", script=f"return {script}", args=[])

    def drag(self, start, end):
        moves = [
            {"type": "pointerMove", "x": int(x), "y": int(y), "duration": 100}
            for x, y in (start, end)
        ]
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [moves[0], down, moves[1], up]}
        self._post("actions", actions=[mouse])

    def download(self, button, name):
        self.click(f"//*[@id='{button}']")
        path = self._downloads / name
        for _ in range(300):
            if path.exists() and path.stat().st_size and not any(self._downloads.glob("*.part")):
                return path
            time.sleep(0.1)
        pytest.fail(f"{name} is not among {[*self._downloads.iterdir()]}")


@pytest.fixture
def firefox(tmp_path):
    driver, binary = shutil.which("geckodriver"), shutil.which("firefox")
    if not (driver and binary) and not os.environ.get("CI"):
        pytest.skip("needs firefox and geckodriver on the PATH")
    (downloads := tmp_path / "downloads").mkdir()
    command = [
        driver,
        "--host=127.0.0.1",
        "--port=0",
        "--websocket-port=0",
        f"--profile-root={tmp_path}",
    ]
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(tmp_path)}, **quiet) as process:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", process.stdout.readline())[0]
            browser = Firefox(f"http://{address}", str(Path(binary).resolve()), downloads)
            yield browser
            browser.close()
        finally:
            process.terminate()


def test_it_opens_selects_and_downloads(firefox, plants, machine, tmp_path):
    som, data, table = plants
    gs.plot.report(som, data, title="plants").save(tmp_path / "plants.html")
    firefox.open(tmp_path / "plants.html")
    (x0, y0), (x1, y1) = (firefox.run(f"({PIXEL})({node})") for node in (0, 4))
    firefox.drag((x0 - 5, y0 - 5), (x1 + 5, y1 + 5))
    firefox.find("//h2[.='4 nodes']")
    rows = pd.read_csv(firefox.download("download-rows", "plants-items-nodes-0-1-3-4.csv"))
    assert set(rows.id) == set(table.id[table.node.isin([0, 1, 3, 4])])
    name = "plants-map-Label-nodes-0-1-3-4"
    assert firefox.download("save-map", f"{name}.png").read_bytes().startswith(b"\x89PNG")
    svg = ElementTree.parse(firefox.download("save-map-svg", f"{name}.svg"))
    assert "Selected: 4 nodes." in [each.text for each in svg.iterfind(".//{*}text")]

    finder, detector, log = machine
    log = log.assign(time=log.time.dt.tz_localize("Europe/Athens"))
    gs.plot.report([finder, detector], log, values=True, title="log").save(tmp_path / "log.html")
    firefox.open(tmp_path / "log.html")
    alarms = pd.read_csv(firefox.download("download-alarms", "log-alarms.csv"))
    assert alarms.start.tolist() == detector.alarms(log).start.map(str).tolist()
    firefox.click("//*[@id='alarms']//button[@class='row']")
    name = re.sub(r"\W", "-", f"log frames Alarm at {alarms.start[0]}")
    frames = pd.read_csv(firefox.download("download-frames", f"{name}.csv"))
    assert frames.current.tolist() == log.current[frames.step].tolist()
    assert frames.time.tolist() == log.time[frames.step].map(str).tolist()
    assert set(range(400, 480)) <= set(frames.step)
