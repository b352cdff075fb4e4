# The file is read and understood, and then refused before any scheduler is called.
(CUTFLOW_EXECUTOR=htcondor cutflow run example.yaml --site site.yaml 2>&1 || true) | grep "HTCondor has no queues"
