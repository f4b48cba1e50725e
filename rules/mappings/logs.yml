# The log sources of network, web and system logs, beside those that their events' actions give.
strayflow_mappings: 1

sources:
  # A web server's request is what some proxy saw leave, so the rules for both run on it.
  - format: [combined, nginx, envoy, haproxy, custom, aws-alb, aws-waf, w3c]
    action: http
    category: [proxy, webserver]

  - format: [aws-alb, aws-waf, aws-vpc-flow, aws-route53]
    product: aws
  - {format: aws-cloudtrail, product: aws, service: cloudtrail}

  - format: zeek
    product: zeek
  - {format: zeek, when: {_path: conn}, service: conn}
  - {format: zeek, when: {_path: dns}, service: dns}
  - {format: zeek, when: {_path: http}, service: http}
  - {format: zeek, when: {_path: ssl}, service: ssl}
  - {format: zeek, when: {_path: x509}, service: x509}
  - {format: zeek, when: {_path: rdp}, service: rdp}
  - {format: zeek, when: {_path: kerberos}, service: kerberos}
  - {format: zeek, when: {_path: dce_rpc}, service: dce_rpc}
  - {format: zeek, when: {_path: smb_files}, service: smb_files}

  - {format: auditd, product: linux, service: auditd}

  - format: suricata
    product: suricata

  - format: &system [syslog, journald]
    product: linux
    service: syslog
  - {format: *system, when: {program: [sshd, sshd-session]}, service: [sshd, auth]}
  - {format: *system, when: {program: sudo}, service: [sudo, auth]}
  - {format: *system, when: {program: [su, login, pkexec, useradd, passwd]}, service: auth}
  - {format: *system, when: {program: [cron, crond, crontab]}, service: cron}
  - {format: *system, when: {program: [clamd, clamav, clamonacc]}, service: clamav}
  - {format: *system, when: {program: guacd}, service: guacamole}
  - {format: *system, when: {program: vsftpd}, service: vsftpd}

  # What a fleet's worker reads. It feeds nothing else, since the sensors have run the other rules.
  - format: fleet
    product: strayflow
    service: fleet
    known_fields: ['@timestamp', event.id, event.kind, event.action, host.name, rule.id, rule.name,
                   strayflow.level, strayflow.count, tags, DestinationSite]
