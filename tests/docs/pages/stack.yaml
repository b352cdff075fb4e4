include: [pipelines/ttbar.yaml]
