"""Trains XGBoost on one table and scores another."""

import polars as pl
import xgboost


def classify(train: pl.DataFrame, test: pl.DataFrame, features: list[str], rounds: int) -> dict[str, object]:
    sample = xgboost.DMatrix(train.select(features).to_numpy(), train["label"].to_numpy(), feature_names=features)
    model = xgboost.train({"objective": "binary:logistic", "max_depth": 4}, sample, rounds)
    scores = model.inplace_predict(test.select(features).to_numpy())
    return {"scored": test.with_columns(score=pl.Series(scores)), "model": model.save_raw("json")}
