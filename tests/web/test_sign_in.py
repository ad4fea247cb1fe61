import pytest
from playwright.sync_api import expect

from tests.tiny import colour_task
from tests.web.browsing import file, photo


@pytest.fixture
def model(site, tiny_clip):
    name = site.create("classifier", tiny_clip)
    site.teach(name, "paint", colour_task(["red", "green"]))
    return name


@pytest.fixture
def keys(registry, model):
    yield {scope: registry.keys.create(f"{scope}-key", [scope]) for scope in ("predict", "teach")}
    for key in registry.keys.all():
        registry.keys.revoke(key.name)


def sign_in(tab, key):
    tab.type("API key", key)
    tab.page.keyboard.press("Enter")


def test_a_key_opens_the_page_that_was_asked_for_with_its_images_and_progress(tab, model, keys):
    tab.open(f"models/{model}/teach")
    sign_in(tab, "evl_wrong")
    tab.sees("does not know that key")

    sign_in(tab, keys["teach"])
    tab.choose("Choose files", file("inks.zip", colour_task(["cyan", "black"])))
    tab.sees_thumbnails()
    tab.press("Teach", within="form")
    tab.sees("Version 2 is now serving")
    tab.press("Activity")
    tab.sees("teach-key", within="table")
    expect(tab.page.get_by_role("link", name="Settings")).to_have_count(0)

    tab.press("Sign out")
    tab.sees("This site asks for an API key")
    assert tab.page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_a_predict_key_can_only_try_and_a_revoked_one_is_signed_out(tab, registry, model, keys):
    tab.open()
    sign_in(tab, keys["predict"])
    tab.page.get_by_role("link", name=model).click()
    tab.choose("Choose an image", photo("red"))
    expect(tab.page.locator(".answer .figure")).to_have_text(["red"])
    expect(tab.page.locator(".tabs a")).to_have_text(["Try"])

    registry.keys.revoke("predict-key")
    tab.press("Classify")
    tab.sees("This site asks for an API key")
    tab.allow_refusal(401)
