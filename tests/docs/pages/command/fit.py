"""Stands for a user's fit."""

import sys

import polars as pl

data, result, option, model = sys.argv[1:]
assert (option, model) == ("--model", "gaussian")
pl.read_parquet(data).select(pl.col.mass.mean()).write_csv(result)
