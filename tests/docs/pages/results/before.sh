cutflow run k0s.yaml
