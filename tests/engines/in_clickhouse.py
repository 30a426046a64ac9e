"""in_clickhouse.py STATEMENT...: runs them in an embedded ClickHouse, and prints the first row of the last."""

import sys

from chdb import session

with session.Session() as clickhouse:
    clickhouse.query("set output_format_json_quote_64bit_integers = 0")
    results = [clickhouse.query(statement, "JSONCompactEachRow") for statement in sys.argv[1:]]
    print(str(results[-1]).splitlines()[0])
