from django.contrib import admin

from django_snowflake.admin import SnowflakeAdminMixin

from .models import Order, OrderLine, Tag


class OrderLineInline(SnowflakeAdminMixin, admin.TabularInline):
    model = OrderLine
    readonly_fields = ["snowflake_timestamp"]
    extra = 1


@admin.register(Order)
class OrderAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["id", "invoice_number", "customer"]
    readonly_fields = ["id", "invoice_number"]
    search_fields = ["customer"]
    inlines = [OrderLineInline]


@admin.register(Tag)
class TagAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["name", "id"]
