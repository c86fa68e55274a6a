TAGGED = """
    from taggit.managers import TaggableManager

    class Product(models.Model):
        tags = TaggableManager()
"""


def test_the_check_foretells_the_overflow(trial):
    project = trial(["taggit"], TAGGED)
    report = project.manage("check").stderr
    assert "shop.Product: (django_snowflake.W004) taggit.TaggedItem.object_id" in report
    assert "through=" in report and "1 issue" in report
    project.configure(SILENCED_SYSTEM_CHECKS=["django_snowflake.W004"])
    outcome = project.migrate_and_run("""
        try:
            Product.objects.create().tags.add("new")
        except Exception as error:
            print(repr(error))
    """)
    assert "DataError('integer out of range')" in outcome


def test_tags_on_ordinary_keys_are_fine(trial):
    models = TAGGED + "        id = models.AutoField(primary_key=True)"
    assert "no issues" in trial(["taggit"], models).manage("check").stdout
