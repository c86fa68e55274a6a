from django.db import models

from django_snowflake.fields import SegmentField, SnowflakeAutoField, SnowflakeField


class Author(models.Model):
    id = SnowflakeAutoField(primary_key=True)
    name = models.CharField(max_length=50, default="")


class Poet(Author):
    number = SegmentField(tag="poet")


class Book(models.Model):
    id = SnowflakeAutoField(primary_key=True)
    title = models.CharField(max_length=50, default="", blank=True)
    author = models.ForeignKey(Author, models.CASCADE, null=True, blank=True, related_name="books")
    poet = models.ForeignKey(Poet, models.CASCADE, null=True, blank=True, related_name="+")
    fans = models.ManyToManyField(Author, blank=True, related_name="favourites")
    tweet = SnowflakeField(generate=False, null=True, blank=True)
