"""A new project around one package, with Snowflake keys for its users and its orders."""

import textwrap

from harness.projects import Project

CONTRIB = ["admin", "auth", "contenttypes", "messages", "sessions", "staticfiles"]
MODELS = """
from django.contrib.auth.models import AbstractUser
from django.db import models

class User(AbstractUser):
    pass

class Order(models.Model):
    name = models.CharField(max_length=50, default="")
"""
APP = """
    from django.apps import AppConfig

    class ShopConfig(AppConfig):
        name = "shop"
        default_auto_field = "django_snowflake.fields.SnowflakeAutoField"
"""
MIGRATE = """
from django.core.management import call_command
call_command("makemigrations", "shop", verbosity=0)
call_command("migrate", verbosity=0)
call_command("check", fail_level="WARNING")

from django.test import Client
from shop.models import *
# Neither key survives a float.
user = User.objects.create_superuser("ann", password="secret", id=1541815603606036481)
order = Order.objects.create(id=1541815603606036483, name="first")
"""


class Trial(Project):
    def __init__(self, folder, database, apps=(), models="", urls="urlpatterns = []", **settings):
        contrib = [f"django.contrib.{name}" for name in CONTRIB]
        defaults = {
            "DATABASES": {"default": database},
            "INSTALLED_APPS": [*contrib, *apps, "django_snowflake", "shop"],
            "AUTH_USER_MODEL": "shop.User",
            "PASSWORD_HASHERS": ["django.contrib.auth.hashers.MD5PasswordHasher"],
            "DEFAULT_AUTO_FIELD": "django.db.models.BigAutoField",
            "ALLOWED_HOSTS": ["testserver", "127.0.0.1"],
            "ROOT_URLCONF": "urls",
            "REST_FRAMEWORK": {},
            "USE_THOUSAND_SEPARATOR": False,
        }
        super().__init__(folder, "config.settings", **{**defaults, **settings})
        self.write("shop/apps.py", APP)
        self.write("shop/models.py", MODELS + textwrap.dedent(models))
        self.write("urls.py", urls)

    def migrate_and_run(self, script):
        """The script has `user`, `order`, `Client` and the shop's models at hand."""
        return self.run(MIGRATE + textwrap.dedent(script))
