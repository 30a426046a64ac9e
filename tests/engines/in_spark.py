"""Runs statements in Spark, and prints the first row of the last. It knows some Parquet files as `visits`."""

import argparse
import json

from pyspark.sql import SparkSession

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("statements", nargs="+")
parser.add_argument("--files", nargs="+", required=True)
arguments = parser.parse_args()

settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
spark.read.parquet(*arguments.files).createOrReplaceTempView("visits")
results = [spark.sql(statement) for statement in arguments.statements]
print(json.dumps(list(results[-1].collect()[0])))
