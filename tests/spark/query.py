"""query.py STATEMENT FILE...: prints the first row of a statement over Parquet files, which it knows as `visits`."""

import json
import sys

from pyspark.sql import SparkSession

settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
spark.read.parquet(*sys.argv[2:]).createOrReplaceTempView("visits")
print(json.dumps(list(spark.sql(sys.argv[1]).collect()[0])))
