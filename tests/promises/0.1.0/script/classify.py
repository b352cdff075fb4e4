"""Trains XGBoost on one table and scores another."""

import argparse

import polars as pl
import xgboost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for file in ("train", "test", "scored", "model"):
        parser.add_argument(file)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--features", nargs="+", required=True)
    arguments = parser.parse_args()

    train, test = pl.read_parquet(arguments.train), pl.read_parquet(arguments.test)
    features = arguments.features
    sample = xgboost.DMatrix(train.select(features).to_numpy(), train["label"].to_numpy(), feature_names=features)
    model = xgboost.train({"objective": "binary:logistic", "max_depth": 4}, sample, arguments.rounds)
    scores = model.inplace_predict(test.select(features).to_numpy())
    test.with_columns(score=pl.Series(scores)).write_parquet(arguments.scored)
    model.save_model(arguments.model)


if __name__ == "__main__":
    main()
