"""The web page, in a real browser."""

import os
import shutil

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.product.running import machine_yaml, readings, serving, tagwatch

TOKEN = "not-a-secret"
HOSTILE = "<script>document.title='run'</script>"
TAGS = ["flow", HOSTILE, "=1+1", "head"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    binary, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if not (binary and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update window-size=1200,900"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = readings(tags=TAGS, end=pd.Timestamp.now("UTC").floor("10min") - pd.Timedelta("10min"))
    units = {"tagOptions": {HOSTILE: {"unit": "<b>bar"}}}
    for name in ("healthy", "old", "worn"):
        rows[:-200].to_csv(folder / f"{name}.csv")
        (folder / f"{name}.yaml").write_text(
            machine_yaml(name, f"{name}.csv", tags=TAGS, detector={}, **units)
        )
    assert tagwatch("train", folder, "--store", folder / "store").returncode == 0
    rows.to_csv(folder / "healthy.csv")
    rows.iloc[-60:, 1] += 1
    rows.to_csv(folder / "worn.csv")
    with serving("serve", "--store", folder / "store", TAGWATCH_TOKEN=TOKEN) as address:
        yield address.replace("://", f"://anyone:{TOKEN}@")


def cells(browser, table="machines"):
    rows = f"[...document.querySelectorAll('#{table} tbody tr')]"
    return browser.execute_script(f"return {rows}.map(row => [...row.cells].map(cell => cell.innerText))")


def wait_for(browser, states):
    WebDriverWait(browser, 30).until(lambda _: [row[:2] for row in cells(browser)] == states)


def test_the_fleet_is_shown_worst_first_and_search_narrows_it(browser, address):
    browser.get(address)
    wait_for(browser, [["worn", "alarm"], ["old", "stale"], ["healthy", "normal"]])
    assert cells(browser)[0][3].startswith(f"{HOSTILE}, in alarm for")
    browser.find_element(By.NAME, "q").send_keys("heal")
    wait_for(browser, [["healthy", "normal"]])


def test_a_machine_shows_why_and_its_tags_stay_text(browser, address):
    browser.get(address)
    wait_for(browser, [["worn", "alarm"], ["old", "stale"], ["healthy", "normal"]])
    browser.find_element(By.LINK_TEXT, "worn").click()
    assert f"{HOSTILE} read" in browser.find_element(By.CLASS_NAME, "lead").text
    plots = [plot.get_attribute("aria-label") for plot in browser.find_elements(By.TAG_NAME, "svg")]
    assert plots[:2] == ["Alarm level over time", f"{HOSTILE} (<b>bar): reading against expectation"]
    assert cells(browser, "events")[0][1] == "still open"
    assert all(
        words in browser.find_element(By.TAG_NAME, "main").text for words in ("Revision", "R²", "=1+1")
    )
    assert browser.title == "worn · Tagwatch"
    assert not browser.find_elements(By.CSS_SELECTOR, "main script")

    loaded = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert loaded and all("127.0.0.1" in url for url in loaded)
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]

    browser.find_element(By.LINK_TEXT, "1h").click()
    assert cells(browser, "events")[0][1] == "still open"


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/machines/wron", "did you mean 'worn'"),
        ("/machines/worn?start=<i>soon", "'<i>soon' is not a time"),
        ("/machines/old?start=1h", "the training period"),
    ],
)
def test_what_cannot_be_shown_is_explained(browser, address, path, words):
    browser.get(address + path)
    assert words in browser.find_element(By.CSS_SELECTOR, "main .notice").text
