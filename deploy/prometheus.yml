# Add these to your prometheus.yml. Paths are relative to that file.
rule_files:
  - prometheus/alerts.yml

scrape_configs:
  # The rules match on this name.
  - job_name: onceward
    scrape_interval: 15s
    authorization:
      # One admin key, never a comma-separated pair.
      credentials_file: onceward_admin_key
    static_configs:
      # From another machine, go through the proxy: `scheme: https` and its name.
      - targets: ["127.0.0.1:3000"]
