from urllib.parse import quote

from playwright.sync_api import expect

from tests.tiny import archive, picture
from tests.web.browsing import file, photo

LABEL = "<img src=x onerror=alert(1)>"
TASK = "<img src=x onerror=alert(2)> #?&%41 ü"


def shows_as_text(tab, *texts, within="main"):
    for text in texts:
        tab.sees(text, within)
    expect(tab.page.locator("[onerror], img[src=x]")).to_have_count(0)


def test_a_label_that_looks_like_markup_shows_as_text_everywhere(tab, site, tiny_clip):
    files = {f"train/{LABEL}/{n}.png": picture("red", n) for n in range(6)}
    files |= {f"train/constructor/{n}.png": picture("green", n) for n in range(6)}
    files |= {f"test/{LABEL}/odd.png": picture("green", 9), f"test/{LABEL}/torn.png": b"torn"}
    files |= {"test/constructor/0.png": picture("green", 10)}
    model = site.create("classifier", tiny_clip)

    tab.open(f"models/{model}/teach")
    tab.type("Task name", TASK)
    tab.choose("Choose files", file(f"{LABEL}.zip", archive(files)))
    tab.page.get_by_text("1 item could not be used").click()
    shows_as_text(tab, f"{LABEL}.zip", f"{LABEL}/torn.png")
    shows_as_text(tab, LABEL, within=".samples")
    tab.press("Teach", within="form")
    tab.sees("Version 1 is now serving")
    shows_as_text(tab, TASK, LABEL)

    tab.press("See its mistakes")
    shows_as_text(tab, LABEL, within=".examples")
    shows_as_text(tab, LABEL, within=".confusion")
    tab.press("Change label")
    shows_as_text(tab, LABEL, within="dialog")
    tab.confirm("Cancel")

    tab.press("Labels")
    tab.press(LABEL)
    shows_as_text(tab, f"Examples of “{LABEL}”")

    tab.press("Try")
    tab.choose("Choose an image", photo("red"))
    shows_as_text(tab, LABEL, TASK, within=".answer")

    rename = site.http.patch(
        f"/v1/models/{model}/tasks/{quote(TASK)}", json={"labels": {LABEL: f"{LABEL}!"}}
    )
    site.wait(rename.json())
    for address in ("versions", "versions/2"):
        tab.open(f"models/{model}/{address}")
        shows_as_text(tab, LABEL)
    for address in ("", f"models/{model}", f"models/{model}/compare", f"models/{model}/activity"):
        tab.open(address)
        shows_as_text(tab, TASK)
