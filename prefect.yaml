# For a work pool named cve-agent; docs/operations.md has the steps. `serve` does not read this file.
name: hummingbird-cve-agent
# The package is installed on the workers, so a run pulls no code.
pull: []

definitions:
  common: &common
    tags: [cve-agent]
    work_pool:
      name: cve-agent
      job_variables:
        env:
          # The crash automation expects a heartbeat this often.
          PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "30"
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
    parameters: &settings
      blocks: default
      # A path on the workers, for the settings that no block holds.
      config: "{{ $CVE_AGENT_CONFIG }}"
  one_at_a_time: &one_at_a_time
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - <<: *common
    name: run
    entrypoint: flows.run.run
  - <<: *common
    name: sweep
    entrypoint: flows.sweep.sweep
  - <<: *common
    name: sweep-scheduled
    entrypoint: flows.sweep.sweep
    concurrency_limit: *one_at_a_time
    schedules:
      - {cron: "0 */6 * * *", timezone: UTC, slug: every-6-hours, active: true}
    parameters:
      <<: *settings
      post_comment: false
      submit_mr: false
  - <<: *common
    name: review
    entrypoint: flows.review.review
  - <<: *common
    name: publish
    entrypoint: flows.publish.publish
  - <<: *common
    name: eval
    entrypoint: flows.evaluate.evaluate
  - <<: *common
    name: scan
    entrypoint: flows.scan.scan
  - <<: *common
    name: triage
    entrypoint: flows.triage.triage
  - <<: *common
    name: ingest
    entrypoint: flows.ingest.ingest
  - <<: *common
    name: sync
    entrypoint: flows.sync.sync
    concurrency_limit: *one_at_a_time
    schedules:
      - {cron: "30 2 * * *", timezone: UTC, slug: nightly, active: true}
