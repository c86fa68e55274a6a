"""A store as a user would write one."""

import sqlite3
from contextlib import closing

from django.conf import settings

from django_snowflake.stores import Store


class HomemadeStore(Store):
    def read(self, key):
        return self.scan(key).get(key)

    def scan(self, prefix):
        return dict(self._run("SELECT * FROM records WHERE instr(key, ?) = 1", prefix)[0])

    def swap(self, key, old, new):
        if old is None:
            return self._run("INSERT OR IGNORE INTO records VALUES (?, ?)", key, new)[1] == 1
        update = "UPDATE records SET text = ? WHERE key = ? AND text = ?"
        return self._run(update, new, key, old)[1] == 1

    def _run(self, sql, *params):
        with closing(sqlite3.connect(settings.HOMEMADE_STORE, timeout=self.timeout)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, text TEXT)")
            cursor = db.execute(sql, params)
            return cursor.fetchall(), cursor.rowcount
