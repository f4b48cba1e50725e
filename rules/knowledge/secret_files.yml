# Files that hold credentials. What an agent reads from one is tracked. ~/ stands for any folder,
# and * for any text, slashes included.
strayflow_knowledge: 1

secret_files:
  # Clouds
  - paths:
      - ~/.aws/credentials
      - ~/.aws/config
      - ~/.aws/sso/cache/*
      - ~/.aws/cli/cache/*
      - ~/.boto
      - ~/.s3cfg
      - ~/gcloud/application_default_credentials.json
      - ~/gcloud/credentials.db
      - ~/gcloud/access_tokens.db
      - ~/gcloud/legacy_credentials/*
      - ~/.azure/accessTokens.json
      - ~/.azure/msal_token_cache.json
      - ~/.azure/service_principal_entries.json
      - ~/.oci/*.pem
      - ~/.config/doctl/config.yaml
      - ~/.config/rclone/rclone.conf
      - ~/.databrickscfg
      - ~/.terraform.d/credentials.tfrc.json
      - ~/.terraformrc
  - paths: [~/.ssh/*, /etc/ssh/ssh_host_*_key, /etc/ssl/private/*]
    except: ['*.pub', ~/.ssh/known_hosts*, ~/.ssh/authorized_keys*, ~/.ssh/config*]
  - paths: [.env, .env.*, .envrc, ~/.streamlit/secrets.toml]
    except: [.env.example, .env.sample, .env.template, .env.dist]
  # Kubernetes and container runtimes. Every pod has a public certificate beside its token.
  - paths:
      - ~/run/secrets/*
      - ~/serviceaccount/*/token
      - ~/.kube/config
      - /etc/kubernetes/*.conf
      - /etc/rancher/k3s/k3s.yaml
      - ~/.docker/config.json
      - ~/containers/auth.json
      - /run/credentials/*
    except: ['*.crt', '*/namespace']
  # Source code and packages
  - paths:
      - ~/.netrc
      - ~/.git-credentials
      - ~/.config/git/credentials
      - ~/.config/gh/hosts.yml
      - ~/.npmrc
      - ~/.pypirc
      - ~/pip.conf
      - ~/pypoetry/auth.toml
      - ~/.cargo/credentials*
      - ~/.gem/credentials
      - ~/.m2/settings.xml
  # Databases and other services
  - paths:
      - ~/.pgpass
      - ~/.my.cnf
      - ~/.vault-token
      - ~/huggingface/token
      - ~/huggingface/stored_tokens
      - ~/.huggingface/token
      - ~/kaggle.json
  # The system
  - paths: [/etc/shadow, /etc/gshadow, /proc/*/environ]
