from django.contrib import admin

from django_snowflake.admin import SnowflakeAdminMixin, SnowflakeDateFilter
from tests.publicapp.models import Club, Gym, Member, Society

from .models import Author, Book, Message, Poet, Profile


class BookInline(SnowflakeAdminMixin, admin.StackedInline):
    model = Book
    fk_name = "author"
    fields = ["name", "id", "snowflake_parts"]
    readonly_fields = ["id", "snowflake_parts"]


@admin.register(Author)
class AuthorAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["name", "id", "ref"]
    list_display_links = ["id"]
    fieldsets = [(None, {"fields": ["name", ("id", "ref")]})]
    readonly_fields = ["id", "ref"]
    inlines = [BookInline]


@admin.register(Book)
class BookAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["pk", "snowflake_timestamp", "author_id", "author__ref", "author"]
    list_filter = [("author__id", SnowflakeDateFilter), ("profile", SnowflakeDateFilter), "editor"]
    search_fields = ["name"]
    raw_id_fields = ["author", "fans"]


@admin.register(Message)
class MessageAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["discord_id"]
    fields = ["snowflake_parts", "discord_id", "sent"]


@admin.register(Poet, Profile)
class DefaultAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    pass


@admin.register(Club, Gym, Society)
class ClubAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["public_id", "badge_id"]
    readonly_fields = ["public_id"]


@admin.register(Member)
class MemberAdmin(SnowflakeAdminMixin, admin.ModelAdmin):
    list_display = ["public_id", "club__public_id"]
    search_fields = ["name", "club__public_id"]
