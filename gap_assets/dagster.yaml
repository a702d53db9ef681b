# Dagster's settings for this home. designgap writes this file only where it is missing.
telemetry:
  enabled: false
nux:
  enabled: false
# Steps report through the event log, and capturing their output would hide progress bars.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
python_logs:
  python_log_level: INFO
concurrency:
  runs:
    max_concurrent_runs: 1
  pools:
    granularity: op
    default_limit: 1
run_queue:
  dequeue_interval_seconds: 2
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  free_slots_after_run_end_seconds: 1
retention:
  sensor:
    purge_after_days:
      skipped: 1
