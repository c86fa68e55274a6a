import secrets
from typing import Any

from django.contrib.auth.models import User
from django.core.management import BaseCommand, call_command

from shop.models import Order, Tag

_BASKETS = {
    "Corner Cafe": ["espresso beans", "oat milk"],
    "Harbour Books": ["paper bags"],
    "North Bakery": ["rye flour", "sea salt", "yeast"],
    "City Florist": ["twine"],
    "Hill Cycles": ["chain oil", "brake pads"],
}


class Command(BaseCommand):
    help = "Create a few orders, and an admin user with a new password."

    def handle(self, *args: Any, **options: Any) -> None:
        tag, _ = Tag.objects.get_or_create(name="wholesale")
        orders = [Order.objects.create(customer=customer) for customer in _BASKETS]
        for order in orders:
            order.tags.add(tag)
            for product in _BASKETS[order.customer]:
                order.lines.create(product=product)
        call_command("snowflake_decode", *(str(order.pk) for order in orders), stdout=self.stdout)

        password = secrets.token_urlsafe(9)
        user, _ = User.objects.get_or_create(
            username="admin", defaults={"is_staff": True, "is_superuser": True}
        )
        user.set_password(password)
        user.save()
        self.stdout.write(f"\nLog in as admin with the password {password}")
