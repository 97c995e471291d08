"""Headless Chromium, driven over its DevTools pipe."""

import base64
import json
import os
import select
import shutil
import socket
import subprocess
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
PATIENCE = 60  # seconds


class Page:
    def __init__(self, channel):
        self.channel, self.unread, self.sent, self.events, self.session = channel, b"", 0, [], {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.channel], [], [], PATIENCE)[0], "Chromium does not answer"
            chunk = self.channel.recv(1 << 20)
            assert chunk, "Chromium has gone"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def send(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        self.channel.sendall(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self.sent:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, scheme="light", width=1400, height=850):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **metrics)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def value(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(n => n.textContent)")

    def box(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def drag(self, selector, start, end):
        """With the mouse, between two shares of the element's width."""
        box = self.box(selector)
        for kind, share in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            x, y = box["x"] + box["width"] * share, box["y"] + box["height"] / 2
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def click(self, selector):
        self.drag(selector, 0.5, 0.5)

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])


@contextmanager
def browser(profile):
    ours, theirs = socket.socketpair()
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium reads commands from descriptor 3, and answers on 4.
    launcher = ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh"]
    command = [*launcher, CHROMIUM, *FLAGS, *as_root, f"--user-data-dir={profile}"]
    with theirs:
        process = subprocess.Popen(
            command, stdin=theirs, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    try:
        with ours:
            yield Page(ours)
    finally:
        process.terminate()
        process.wait()
