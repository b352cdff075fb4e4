cutflow run shown_model.yaml  # scores with model.json
