"""Makes the XGBoost model that the page scores."""

import polars as pl
import xgboost

table, features = pl.read_parquet("v0s.parquet"), ["d", "b"]
sample = xgboost.DMatrix(table[features].to_numpy(), table["label"].to_numpy(), feature_names=features, nthread=1)
xgboost.train({"objective": "binary:logistic", "nthread": 1}, sample, 3).save_model("bdt.json")
