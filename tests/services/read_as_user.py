"""read_as_user.py UID TABLE: prints the sum of the column `n`, as DuckDB and deltalake read it with that user's rights.

It gives up root only once its libraries are loaded, since Python may be installed where only root can read it.
"""

import json
import os
import sys

import deltalake

from hosts import duck

user, table = int(sys.argv[1]), sys.argv[2]
db = duck()
# The first use of a parameter imports more modules.
db.execute("select ?", [table])
os.setgroups([])
os.setgid(user)
os.setuid(user)
((by_duckdb,),) = db.execute("select sum(n) from delta_scan(?)", [table]).fetchall()
# Not through PyArrow, whose threads can abort a Python that is exiting.
rows = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table)).execute("select n from t").read_all()
by_deltalake = sum(rows["n"].to_pylist())
print(json.dumps([by_duckdb, by_deltalake]))
