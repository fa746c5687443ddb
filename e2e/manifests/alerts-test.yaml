# For `promtool test rules`: each alert fires for the sick resource, and not for the healthy one.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'pgthaw_last_backup_timestamp_seconds{namespace="a",repository="sick"}', values: 0x1700}
      - {series: 'pgthaw_last_backup_timestamp_seconds{namespace="a",repository="well"}', values: 0+60x1700}
      - {series: 'pgthaw_archive_caught_up_timestamp_seconds{namespace="a",repository="sick"}', values: 0x20}
      - {series: 'pgthaw_archive_caught_up_timestamp_seconds{namespace="a",repository="well"}', values: 0+60x20}
      - {series: 'pgthaw_drill_passed{namespace="a",repository="sick"}', values: 0x20}
      - {series: 'pgthaw_drill_passed{namespace="a",repository="well"}', values: 1x20}
      - {series: 'pgthaw_restore_stalled{namespace="a",restore="sick"}', values: 1x20}
      - {series: 'pgthaw_restore_stalled{namespace="a",restore="well"}', values: 0x20}
      - {series: pgthaw_leader, values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, repository, restore) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PgthawArchiveLagging",repository="sick"}', value: 1}
          - {labels: '{alertname="PgthawDrillFailed",repository="sick"}', value: 1}
          - {labels: '{alertname="PgthawRestoreStalled",restore="sick"}', value: 1}
      - expr: count by (alertname, repository) (ALERTS{alertstate="firing"})
        eval_time: 27h
        exp_samples:
          - {labels: '{alertname="PgthawBackupTooOld",repository="sick"}', value: 1}
          - {labels: '{alertname="PgthawOperatorDown"}', value: 1}
