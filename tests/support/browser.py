"""Headless Chromium and Firefox, driven by Selenium with real clicks and key presses."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

# For each browser: its program and its driver, as they are called on PATH.
PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox", "geckodriver")}
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP = (1280, 720)

# Collects what goes wrong in a page from here on: exceptions, and whatever its content policy blocks.
WATCH = """
window.problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
"""

BRING_INTO_SIGHT = """
const [selector, text] = arguments;
const node = [...document.querySelectorAll(selector)].find((each) => each.textContent.includes(text));
node.scrollIntoView({ block: "nearest", inline: "nearest" });
const { x, y, width, height } = node.getBoundingClientRect();
return [Math.floor(x + width / 2), Math.floor(y + height / 2)];
"""


def missing_programs(browser):
    return [name for name in PROGRAMS[browser] if not shutil.which(name)]


def require(browser):
    """Skip the test without this browser; in CI, fail."""
    if missing := missing_programs(browser):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {missing[0]} on PATH")


def _chromium(program, driver):
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def _firefox(program, driver):
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@contextmanager
def start(browser):
    """A `Page` in a new browser. Selenium is given both paths, so it downloads nothing."""
    launch = {"chromium": _chromium, "firefox": _firefox}[browser]
    with launch(*map(shutil.which, PROGRAMS[browser])) as driver:
        page = Page(driver)
        page.resize(*LAPTOP)
        yield page


class Page:
    """Elements are given by CSS selectors, and points in pixels of the viewport."""

    def __init__(self, driver):
        self.driver = driver

    def resize(self, width, height):
        frame = self.value("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + frame[0], height + frame[1])
        self.wait(lambda: self.value("innerWidth") == width)

    def open(self, path, fragment=""):
        """Load a file other than the one that is open."""
        self.driver.get(path.as_uri() + fragment)
        self.driver.execute_script(WATCH)

    def wait(self, condition):
        WebDriverWait(self.driver, 30, poll_frequency=0.02).until(lambda _: condition())

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression):
        """The expression's value for each `node` that matches."""
        return self.value(
            f"[...document.querySelectorAll(arguments[0])].map((node) => {expression})", selector
        )

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def text(self, selector):
        [text] = self.texts(selector)
        return text

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def point(self, selector, across=0.5, down=0.5):
        box = self.boxes(selector)[0]
        return int(box["x"] + box["width"] * across), int(box["y"] + box["height"] * down)

    def _actions(self):
        return ActionChains(self.driver, duration=0)

    def click(self, selector, containing=""):
        """Click the first element that matches and has this text in it."""
        self.click_at(self.driver.execute_script(BRING_INTO_SIGHT, selector, containing))

    def choose(self, selector, text):
        Select(self.driver.find_element(By.CSS_SELECTOR, selector)).select_by_visible_text(text)

    def click_at(self, point, times=1):
        mouse = self._actions()
        mouse.w3c_actions.pointer_action.move_to_location(*point)
        (mouse.double_click() if times == 2 else mouse.click()).perform()

    def drag(self, start, end):
        mouse = self._actions()
        mouse.w3c_actions.pointer_action.move_to_location(*start).pointer_down().move_to_location(
            *end
        ).pointer_up()
        mouse.perform()

    def wheel(self, point, pixels):
        self._actions().scroll_from_origin(ScrollOrigin.from_viewport(*point), 0, pixels).perform()

    def press(self, *keys):
        """Type into whatever has the focus. Shift stays down until the last key."""
        chain, held = self._actions(), [key for key in keys if key == Keys.SHIFT]
        for key in keys:
            (chain.key_down if key in held else chain.send_keys)(key)
        for key in held:
            chain.key_up(key)
        chain.perform()
