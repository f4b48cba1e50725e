# The configuration of strayflow.service. After a change, run "systemctl reload strayflow": its
# journal names the keys that need a restart. "strayflow doctor -c FILE" checks it on this host.
#
# The manual's reference/usage.md lists every key.
# A line with no space after its "#" is an example to uncomment.
# A relative path is relative to this file.

# Where alerts go. The service may write files only under /var/log/strayflow.
output:
  - /var/log/strayflow/alerts.ndjson
  #- redis://127.0.0.1:6379?list=strayflow:alerts

# Your own Sigma rules, and what `strayflow learn` proposes. They load beside the shipped rules.
add_rules: [rules.d]

# The services that agents are meant to use. An agent that reaches any other internal address
# raises an alert.
#define:
#  model_servers: [127.0.0.1:11434]
#  mcp_servers: [127.0.0.1:8931]
#  proxies: [10.0.0.3:3128]
#  internal_services: [db.corp:5432]

# Hide alerts below informational, low, medium, high or critical.
#min_level: low

# Fold the repeats of an alert within this time into one, with a count.
#throttle: 60s

# Write every connection, request and process too, not only alerts.
#events: true

# What to watch. By default: every interface, and every process of the host.
#interface: eth0
#filter: not port 2049
#cgroup: /sys/fs/cgroup/system.slice/agent.service

# Logs to run the rules over as they grow.
#follow:
#  - /var/log/squid/access.log
#  - /var/log/nginx/*.log

# Agents' HTTPS is read where that works. With false it is not; with true, the start fails otherwise.
#read_tls: false

# Keep the latest packets with their processes, for Wireshark and `strayflow replay`.
#record: /var/log/strayflow/recording.pcapng
#record_size: 256M
