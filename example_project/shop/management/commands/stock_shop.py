import secrets
from typing import Any

from django.contrib.auth.models import User
from django.core.management import BaseCommand, call_command
from django.utils.text import slugify

from shop.models import Customer, Order, Tag

_BASKETS = {
    "Corner Cafe": ["espresso beans", "oat milk"],
    "Harbour Books": ["paper bags"],
    "North Bakery": ["rye flour", "sea salt", "yeast"],
    "City Florist": ["twine"],
    "Hill Cycles": ["chain oil", "brake pads"],
}


class Command(BaseCommand):
    help = "Fill an empty shop with samples, and give the admin user a new password."

    def handle(self, *args: Any, **options: Any) -> None:
        if not (Customer.objects.exists() or Order.objects.exists()):
            self.add_samples()
        if keys := Order.objects.order_by("pk").values_list("pk", flat=True)[: len(_BASKETS)]:
            call_command("snowflake_decode", *map(str, keys), stdout=self.stdout)

        password = secrets.token_urlsafe(9)
        user, _ = User.objects.get_or_create(
            username="admin", defaults={"is_staff": True, "is_superuser": True}
        )
        user.set_password(password)
        user.save()
        self.stdout.write(f"\nLog in as admin with the password {password}")

    def add_samples(self) -> None:
        tag, _ = Tag.objects.get_or_create(name="wholesale")
        for name, products in _BASKETS.items():
            email = f"{slugify(name)}@example.com"
            order = Customer.objects.create(name=name, email=email).orders.create()
            order.tags.add(tag)
            for product in products:
                order.lines.create(product=product)
