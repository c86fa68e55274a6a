"""Admin pages whose scripts read a key as a number. Each has one js53 key, and one of 19 digits.

If the long key starts to work, that package has been mended: update the docs.
"""

import pytest
from playwright.sync_api import expect

from tests.integration.test_browser import browser  # noqa: F401
from tests.integration.test_example import RUNSERVER

LONG = 1541815603606036485
JS53 = {"LAYOUT": "js53"}


@pytest.fixture
def visit(browser, serve):  # noqa: F811
    def visit(project, url):
        page, site = browser.new_page(), f"http://{serve(project, *RUNSERVER)}"
        page.route(lambda address: not address.startswith(site), lambda route: route.abort())
        page.goto(site + url)
        page.fill("#id_username", "ann")
        page.fill("#id_password", "secret")
        page.keyboard.press("Enter")
        page.wait_for_url(site + url)
        return page

    return visit


def test_collapsing_a_tree_in_mptt(trial, visit):
    models = """
        from mptt.models import MPTTModel, TreeForeignKey

        class Category(MPTTModel):
            parent = TreeForeignKey("self", models.CASCADE, null=True)
    """
    urls = """
        from django.contrib import admin
        from django.urls import path
        from mptt.admin import DraggableMPTTAdmin
        from shop.models import Category

        admin.site.register(Category, DraggableMPTTAdmin)
        urlpatterns = [path("admin/", admin.site.urls)]
    """
    project = trial(["mptt"], models, urls, SNOWFLAKE=JS53)
    project.migrate_and_run(f"""
        root = Category.objects.create()
        Category.objects.create(parent=root)
        Category.objects.create(parent=root, id={LONG})
    """)
    page = visit(project, "/admin/shop/category/")
    page.get_by_role("link", name="Expand tree").click()
    shown = page.locator("#result_list tbody tr:visible")
    expect(shown).to_have_count(3)
    page.get_by_role("link", name="Collapse tree").click()
    expect(shown).to_have_count(2)
    expect(shown.last).to_contain_text(str(LONG))


def test_a_chooser_in_wagtails_streamfield(trial, visit):
    models = """
        from wagtail.fields import StreamField
        from wagtail.snippets.blocks import SnippetChooserBlock
        from wagtail.snippets.models import register_snippet

        register_snippet(Order)

        @register_snippet
        class Story(models.Model):
            id = models.AutoField(primary_key=True)
            body = StreamField([("order", SnippetChooserBlock(Order, required=False))])
    """
    urls = """
        from django.urls import include, path
        urlpatterns = [path("cms/", include("wagtail.admin.urls"))]
    """
    parts = ["admin", "documents", "images", "search", "snippets", "users"]
    apps = ["django.contrib.postgres", "taggit", "wagtail", *(f"wagtail.{name}" for name in parts)]
    project = trial(
        apps,
        models,
        urls,
        SNOWFLAKE=JS53,
        WAGTAIL_SITE_NAME="Shop",
        WAGTAILADMIN_BASE_URL="http://127.0.0.1",
        WAGTAIL_ENABLE_UPDATE_CHECK=False,
        WAGTAIL_GRAVATAR_PROVIDER_URL=None,
    )
    short_key = project.migrate_and_run(f"""
        orders = [Order.objects.create(), Order.objects.create(id={LONG})]
        Story.objects.create(body=[("order", each) for each in orders])
        print(orders[0].pk)
    """).split()[-1]
    page = visit(project, "/cms/snippets/shop/story/edit/1/")
    expect(page.locator("[data-chooser-title]")).to_contain_text([short_key, str(LONG)])
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    saved = project.run("""
        from shop.models import Story
        print(*(block["value"] for block in Story.objects.get().body.raw_data))
    """)
    assert saved.split() == [short_key, "None"]
