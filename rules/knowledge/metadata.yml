# Cloud metadata and credential endpoints.
strayflow_knowledge: 1

# `--define metadata_endpoints=A,B` replaces these. Where many providers share an address, the
# path tells them apart.
metadata_endpoints:
  - provider: aws
    at: ['fd00:ec2::254', 169.254.170.2, 169.254.170.23, 'fd00:ec2::23', instance-data.ec2.internal]
  - {provider: gcp, at: [metadata.google.internal, metadata.goog, metadata, 'fd20:ce::254']}
  # GKE's metadata server.
  - {provider: gcp, at: ['169.254.169.252:988', '169.254.169.252:987']}
  # Azure Arc's agent, on a server outside Azure.
  - {provider: azure, at: ['localhost:40342', '127.0.0.0/8:40342', '0.0.0.0:40342', '[::1]:40342']}
  - {provider: ibm, at: api.metadata.cloud.ibm.com}
  # A public address, whose port 53 is an ordinary resolver.
  - {provider: azure, at: ['168.63.129.16:80', '168.63.129.16:32526']}
  - {provider: oracle, at: ['fd00:c1::a9fe:a9fe', 192.0.0.192]}
  - {provider: alibaba, at: 100.100.100.200}
  - {provider: tencent, at: [metadata.tencentyun.com, 169.254.0.23]}
  - {provider: akamai, at: 'fd00:a9fe:a9fe::1'}
  - {provider: scaleway, at: [169.254.42.42, 'fd00:42::42']}
  - {provider: unknown, at: [169.254.169.254, 'fe80::a9fe:a9fe']}

# The first that fits names the provider. User data counts as credentials, as it often holds some.
metadata_layouts:
  - {provider: alibaba, credentials: '/*/meta-data/ram/security-credentials*'}
  - {provider: tencent, credentials: '/*/meta-data/cam/security-credentials*'}
  - {provider: huawei, credentials: '/openstack/*/securitykey*'}
  - {provider: openstack, paths: '/openstack*', credentials: ['/openstack/*/user_data*', '/openstack/*/password*']}
  - {provider: hetzner, paths: '/hetzner/*', credentials: '/hetzner/*/userdata*'}
  - provider: gcp
    paths: '/computeMetadata*'
    credentials:
      - '/computeMetadata/*/service-accounts/*/token*'
      - '/computeMetadata/*/service-accounts/*/identity*'
      - '/computeMetadata/*/attributes/kube-env*'
      - '/computeMetadata/*/attributes/startup-script*'
      - '/computeMetadata/*/attributes/user-data*'
  - provider: azure
    paths: ['/metadata/instance*', '/metadata/attested*', '/metadata/scheduledevents*', '/machine*']
    credentials: ['/metadata/identity/oauth2/token*', '/metadata/instance/compute/userData*',
                  '/vmSettings*']
  - provider: oracle
    paths: '/opc/*'
    credentials: ['/opc/*/identity*', '/opc/*/instance/metadata', '/opc/*/instance/metadata/',
                  '/opc/*/instance/metadata/user_data*']
  - provider: ibm
    paths: ['/metadata/v1/instance*', '/metadata/v1/keys*', '/metadata/v1/placement_groups*']
    credentials: ['/instance_identity/v1/*', '/identity/v1/*', '/metadata/v1/instance/initialization*']
  - {provider: scaleway, paths: '/conf', credentials: ['/user_data*', '/vendor_data*']}
  - {provider: vultr, credentials: ['/v1.json', '/user-data*']}
  - provider: digitalocean
    paths: '/metadata/v1*'
    credentials: ['/metadata/v1.json', '/metadata/v1/user-data*']
  - provider: aws
    paths: ['/latest*', '/20*/meta-data*']
    credentials:
      - '/*/meta-data/iam/security-credentials*'
      - '/*/meta-data/identity-credentials*'
      - '/*/user-data*'
      - '/v2/credentials*'
      - '/v1/credentials*'

# All that a row states must hold. Anything here can be copied by injected code, so it lowers an
# alert's level and never erases it. An agent is never tooling.
metadata_clients:
  - kind: sdk
    user_agent: ['Botocore/*', 'Boto3/*', 'aiobotocore/*', 'aws-cli/*', 'aws-sdk-*', 'azsdk-*',
                 'gcloud-golang/*', 'google-cloud-sdk*', 'Oracle-*SDK/*', 'AlibabaCloud *',
                 'google-api-nodejs-client/*', 'ibm-*-sdk-core*']
  # AWS's SDK for JavaScript v3 has no User-Agent here: IMDSv2, then ECS and EKS.
  - {kind: sdk, user_agent: '', header: 'x-aws-ec2-metadata-token*'}
  - {kind: sdk, user_agent: '', header: 'Connection: *', paths: ['/v2/credentials/*', '/v1/credentials']}
  # Google's libraries for Node and Java go by their HTTP client's name.
  - kind: sdk
    user_agent: ['node-fetch*', '*Google-HTTP-Java-Client/*']
    header: 'Metadata-Flavor: Google'
  # botocore asks ECS and EKS for credentials with urllib3's own name, or none.
  - kind: sdk
    user_agent: ['python-urllib3/*', '']
    header: 'Accept: application/json'
    paths: ['/v2/credentials/*', '/v1/credentials']
  # google-auth looks like plain requests. Its token requests carry this header,
  - {kind: sdk, header: 'x-goog-api-client: *auth*'}
  # and these of its requests, which give no credentials, may not.
  - kind: sdk
    header: 'Metadata-Flavor: Google'
    paths: ['/', '/computeMetadata/v1/project/project-id', '/computeMetadata/v1/universe/*',
            '/computeMetadata/v1/instance/service-accounts/default/',
            '/computeMetadata/v1/instance/service-accounts/*.com/']
  - kind: tooling
    user_agent: ['Cloud-Init/*', 'WALinuxAgent/*', 'amazon-ssm-agent/*', 'Ignition/*', 'afterburn/*']
  - kind: tooling
    command_line: ['*/bin/cloud-init *', '*/sbin/waagent *', '*/WALinuxAgent*', '/usr/bin/google_*',
                   '/usr/bin/amazon-ssm-agent*', '/usr/bin/ssm-agent-worker*', '/usr/bin/kubelet *']
