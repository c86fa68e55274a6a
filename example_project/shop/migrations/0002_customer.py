"""Customers become rows, in three migrations: PostgreSQL cannot always change a table and its
rows in one transaction."""

import django.db.models.deletion
from django.db import migrations, models

import django_snowflake.fields


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Customer",
            fields=[
                (
                    "id",
                    django_snowflake.fields.SnowflakeAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("email", models.EmailField(blank=True, max_length=254)),
            ],
        ),
        migrations.RenameField("order", "customer", "customer_name"),
        # The default lets the column come back when migrating backwards.
        migrations.AlterField(
            "order", "customer_name", models.CharField(max_length=100, default="")
        ),
        migrations.AddField(
            model_name="order",
            name="customer",
            field=models.ForeignKey(
                blank=True,
                help_text="Empty for a guest's order.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="orders",
                to="shop.customer",
            ),
        ),
    ]
