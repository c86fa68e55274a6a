"""The admin in Chromium. SCREENSHOTS=FOLDER keeps a picture of each page."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.servers import program

from .test_example import RUNSERVER

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_day_in_the_admin(browser, shop_on, serve, scheme):
    shop = shop_on("sqlite")
    stocked = shop.manage("stock_shop").stdout
    first_id, password = re.search(r"\d{19}", stocked)[0], stocked.split()[-1]
    admin = f"http://{serve(shop, *RUNSERVER)}/admin"
    page = browser.new_page(color_scheme=scheme, viewport={"width": 1280, "height": 620})
    errors = []
    page.on("pageerror", errors.append)

    def photograph(name):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)

    page.goto(f"{admin}/shop/order/")
    page.fill("#id_username", "admin")
    page.fill("#id_password", password)
    page.keyboard.press("Enter")
    ids = page.locator("#result_list .field-id")
    expect(ids).to_have_count(5)
    photograph("orders")

    page.click(".column-snowflake_timestamp .text a")
    expect(ids.first).to_have_text(first_id)
    page.get_by_role("link", name="Past 7 days").click()
    expect(ids).to_have_count(5)
    page.fill("#searchbar", f" {first_id} ")
    page.keyboard.press("Enter")
    expect(ids).to_have_text([first_id])

    page.get_by_role("link", name=first_id).click()
    expect(page.locator(".field-snowflake_parts")).to_contain_text("sequence")
    photograph("order")
    page.fill("#id_lines-2-product", "filter papers")
    page.click("[name=_continue]")
    expect(page.locator(".messagelist .success")).to_be_visible()
    assert re.fullmatch(r"\d{19}", page.input_value("#id_lines-2-id"))

    page.goto(f"{admin}/django_snowflake/status/")
    page.fill("#content input[type=text]", "1541815603606036480")
    page.keyboard.press("Enter")
    expect(page.locator("#content")).to_contain_text("2022")
    expect(page.locator("#content")).to_contain_text("invoice")
    photograph("status")
    assert errors == []
