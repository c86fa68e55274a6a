from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0003_customers_from_names")]

    operations = [migrations.RemoveField("order", "customer_name")]
