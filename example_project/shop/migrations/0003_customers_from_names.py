from django.db import migrations


def make_customers(apps, schema_editor):
    alias = schema_editor.connection.alias
    customers = apps.get_model("shop", "Customer").objects.using(alias)
    orders = apps.get_model("shop", "Order").objects.using(alias).filter(customer=None)
    for name in orders.exclude(customer_name="").values_list("customer_name", flat=True).distinct():
        orders.filter(customer_name=name).update(customer=customers.create(name=name))


def restore_names(apps, schema_editor):
    alias = schema_editor.connection.alias
    for customer in apps.get_model("shop", "Customer").objects.using(alias):
        customer.orders.update(customer_name=customer.name)


class Migration(migrations.Migration):
    # New rows need IDs, which may come from django_snowflake's table.
    dependencies = [("shop", "0002_customer"), ("django_snowflake", "0001_initial")]

    operations = [migrations.RunPython(make_customers, restore_names)]
