"""Rows whose IDs collide once rounded, and values that must reach none of them."""

from base64 import b64encode

from .models import Author, Book, Poet

DECOY = 1541815603606036480  # What a float makes of the next three.
AUTHOR, BOOK, TWEET = DECOY + 1, DECOY + 2, DECOY + 3
PRINTED_DECOY = 1541815603606036500  # And what the float's text says.
BAD_IDS = [float(BOOK), repr(float(BOOK)), 1.5, True, "abc", "1.54182E+18", 2**64 + 1, "9" * 5000]


def stock():
    for decoy in (DECOY, PRINTED_DECOY):
        author = Author.objects.create(pk=decoy, name="decoy")
        Book.objects.create(pk=decoy, author=author, tweet=decoy).fans.add(author)
    poet = Poet.objects.create(pk=AUTHOR, name="Ann")
    Book.objects.create(pk=BOOK, title="Odes", author=poet, poet=poet, tweet=TWEET).fans.add(poet)


def books():
    columns = ("id", "title", "author", "poet", "tweet", "fans")
    return list(Book.objects.order_by("id", "fans").values_list(*columns))


def relay_id(key):
    return b64encode(f"AuthorNode:{key}".encode()).decode()


def short(value):
    return repr(value)[:24]
