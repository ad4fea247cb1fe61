"""Chromium, and a tab on the dashboard that notes whatever should never happen in it."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.tiny import picture

PATIENCE_MS = 120_000  # a first job waits for the worker to import torch
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the dashboard's tests need chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


class Tab:
    def __init__(self, context, url):
        self.url = url
        self.faults = []
        self.changes = []  # every request but the GETs
        self.page = page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error}"))
        page.on("dialog", lambda box: (self.faults.append(f"alert: {box.message}"), box.dismiss()))
        page.on("request", self._note)

    def _note(self, request):
        if not request.url.startswith((f"{self.url}/", f"blob:{self.url}/", "data:")):
            self.faults.append(f"request to another host: {request.url}")
        if request.method != "GET":
            self.changes.append(request)
            if not request.headers.get("idempotency-key"):
                self.faults.append(f"no Idempotency-Key: {request.method} {request.url}")

    def allow_refusal(self, status):
        """Chromium logs each refused request as an error; take one that the test provoked."""
        self.faults.remove(next(fault for fault in self.faults if f"status of {status}" in fault))

    def open(self, address=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}/#/{address}")
        expect(self.page.locator("main:not([aria-busy]) > :not(noscript)").first).to_be_visible()

    def press(self, name, within="body"):
        scope = self.page.locator(within)
        button, link = (
            scope.get_by_role(role, name=name, exact=True) for role in ("button", "link")
        )
        button.or_(link).first.click()

    def confirm(self, name):
        self.press(name, within="dialog")

    def type(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def choose(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(files)

    def sees(self, text, within="body"):
        shown = self.page.locator(within).get_by_text(text).filter(visible=True)
        expect(shown.first).to_be_visible()

    def sees_thumbnails(self):
        self.page.wait_for_function(
            """() => {
                const frames = [...document.querySelectorAll(".thumbnail")];
                return frames.length && frames.every((f) => f.querySelector("img")?.naturalWidth);
            }"""
        )


def file(name, content, kind="application/zip"):
    return {"name": name, "mimeType": kind, "buffer": content}


def photo(colour, seed=100):
    return file(f"{colour}-{seed}.png", picture(colour, seed), "image/png")
