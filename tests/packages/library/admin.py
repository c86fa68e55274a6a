from django.contrib import admin
from import_export.admin import ImportExportModelAdmin

from django_snowflake.admin import SnowflakeAdminMixin
from django_snowflake.import_export import SnowflakeModelResource

from .models import Book


class BookResource(SnowflakeModelResource):
    class Meta:
        model = Book


@admin.register(Book)
class BookAdmin(SnowflakeAdminMixin, ImportExportModelAdmin):
    resource_classes = [BookResource]
