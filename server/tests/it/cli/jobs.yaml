calendars:
  - name: office
    weekdays: [mon, tue, wed, thu, fri]
    excluded: ["2027-10-01"]
jobs:
  - group: billing
    name: archive
    task:
      script:
        language: shell
        source: |
          set -e
          if true; then
          	echo "对账: done" # a tab
          fi
    after:
      - billing/collect
      - job: local/ping
        on: failure
    join: all
    period: day
  - group: billing
    name: collect
    schedule:
      cron: "0 0 2 * * ?"
      zone: Asia/Shanghai
      calendar: office
    task:
      handler: collectJob
    params: "1.10"
    alarm:
      email: [ops@example.com]
      success_within: 1d 1h
    retries: 2
    timeout: 5m
  - group: local
    name: ping
    enabled: false
    task:
      http:
        url: https://status.example.com/ping
groups:
  - name: billing
    title: Billing
    copy_logs: false
    max_concurrent: 0
    scripts: true
  - name: local
    copy_logs: false
    max_concurrent: 0
    scripts: false
