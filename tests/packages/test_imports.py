"""Here every adapter's library is installed, so an import that is not needed would succeed."""

import pytest

LIBRARIES = {"graphene", "strawberry", "ninja", "import_export"}
OTHERS = {"django_filters", "graphql", "pydantic", "rest_framework", "tablib", "taggit"}
LOADED = """
    import importlib, sys
    from django.core.checks import run_checks
    assert run_checks() == []
    for name in sys.argv[1:]:
        importlib.import_module(f"django_snowflake.{name}")
    print(*sys.modules)
"""


def test_a_project_loads_no_adapter(project):
    loaded = set(project.run(LOADED, "fields", "forms", "middleware", "testing").split())
    assert "django_snowflake.middleware" in loaded
    assert loaded & (LIBRARIES | OTHERS) == set()


@pytest.mark.parametrize("name", sorted(LIBRARIES))
def test_an_adapter_loads_only_its_own_library(project, name):
    apps = ["django.contrib.auth", "django.contrib.contenttypes", "django_snowflake"]
    project.configure(INSTALLED_APPS=apps)
    assert set(project.run(LOADED, name).split()) & LIBRARIES == {name}


def test_graphene_needs_no_django_filter(project):
    project.run("""
        import sys
        sys.modules["django_filters"] = None
        import django_snowflake.graphene
        assert "django_snowflake.filters" not in sys.modules
    """)
