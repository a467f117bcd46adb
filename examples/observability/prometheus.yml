scrape_configs:
  - job_name: metasquad
    scrape_interval: 15s
    authorization:
      credentials_file: /path/to/repository/.git/metasquad/token
    static_configs:
      - targets: ["127.0.0.1:7420"]
