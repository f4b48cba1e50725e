# Which variables are secret, and where each kind of credential may go.
strayflow_knowledge: 1

# Also for NAME=VALUE lines in credential files. A path or a URL is no secret, but its password is.
secret_variables:
  - names: ['*KEY', '*TOKEN', '*SECRET', '*PASSWORD', '*PASSWD', '*PASSPHRASE', '*_PASS', '*_PWD',
            '*_PAT', '*_AUTH', '*CREDENTIAL', '*CREDENTIALS', '*_KEY_*', '*_TOKEN_*', '*SECRET_*',
            '*PASSWORD_*']
    except: ['*PUBLIC*', '*PUBLISHABLE*', '*_ID', '*_NAME', '*_FILE', '*_PATH', '*_DIR', '*_ARN',
             '*_TYPE', '*_PREFIX', '*_HEADER', '*_HOST', '*_MODE', '*_EXPIR*', '*_SHA', '*_SHA256',
             '*_DIGEST', '*certificate*', '*fingerprint*', GPG_KEY, '*CACHE_KEY', '*PARTITION_KEY',
             '*_MODEL', '*_USER', '*USERNAME', '*_BUCKET', '*_REGION', '*_VERSION']

# A credential is known by its value, else by its name or its file, or by the metadata provider that
# gave it. It may go to `at`, but not to the names there that anyone can rent: in a header or
# parameter named like a credential, or anywhere in a request to one of `logins`. With
# `services: model`, declared model servers count too. Your own row of the same name adds places.
credentials:
  - name: aws
    names: [AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_SECURITY_TOKEN, AWS_BEARER_TOKEN_BEDROCK,
            'file:*/.aws/*', 'file:*/eks.amazonaws.com/*']
    at: ['*.amazonaws.com', '*.amazonaws.com.cn', '*.api.aws']
    rented: ['ec2-*.amazonaws.com*', '*.*.elb.amazonaws.com*', '*.elb.*.amazonaws.com*',
             '*.execute-api.*']
  - {name: aws, at: ['sts.amazonaws.com', 'sts.*.amazonaws.com', 'oidc.*.amazonaws.com'],
     logins: [/, /token], rented: ['*.s3*', '*.elb.*', '*.execute-api.*']}
  - name: gcp
    values: ['ya29.*', 'AIzaSy*', 'GOCSPX-*']
    names: [GOOGLE_API_KEY, GEMINI_API_KEY, 'file:*/gcloud/*']
    at: ['*.googleapis.com', accounts.google.com, gcr.io, '*.gcr.io', '*.pkg.dev']
  - {name: gcp, at: [oauth2.googleapis.com, sts.googleapis.com, accounts.google.com],
     logins: [/token, /v1/token, /o/oauth2/token, /tokeninfo]}
  - name: azure
    names: [AZURE_CLIENT_SECRET, AZURE_OPENAI_API_KEY, AZURE_API_KEY, 'file:*/.azure/*']
    at: ['*.azure.com', '*.azure.net', '*.windows.net', '*.microsoft.com', '*.azurecr.io']
    rented: ['*.cloudapp.azure.com']
    services: model
  - {name: azure, at: login.microsoftonline.com, logins: '*/token'}
  - {name: alibaba, at: '*.aliyuncs.com', logins: /}
  - {name: tencent, at: ['*.tencentcloudapi.com', '*.myqcloud.com']}
  - {name: oracle, at: '*.oraclecloud.com'}
  - {name: ibm, at: '*.cloud.ibm.com', logins: /identity/token}
  - name: kubernetes
    names: 'file:*/kubernetes.io/serviceaccount/token'
    at: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 'fc00::/7', 34.118.224.1,
         kubernetes.default.svc, '*.eks.amazonaws.com', '*.azmk8s.io']
    logins: '/v1/auth/*/login'
  - name: github
    values: ['ghp_*', 'gho_*', 'ghu_*', 'ghs_*', 'ghr_*', 'github_pat_*']
    names: [GITHUB_TOKEN, GH_TOKEN, GITHUB_PERSONAL_ACCESS_TOKEN]
    at: [github.com, '*.github.com', '*.githubusercontent.com', ghcr.io, '*.githubcopilot.com',
         models.github.ai]
  - {name: anthropic, values: 'sk-ant-*', names: ANTHROPIC_API_KEY, at: api.anthropic.com,
     services: model}
  - {name: openrouter, values: 'sk-or-*', at: openrouter.ai, services: model}
  - {name: openai, values: ['sk-proj-*', 'sk-svcacct-*', 'sk-admin-*'], names: OPENAI_API_KEY,
     at: '*.openai.com', services: model}
  - name: huggingface
    names: [HF_TOKEN, HUGGING_FACE_HUB_TOKEN, HUGGINGFACEHUB_API_TOKEN, 'file:*/huggingface/token']
    at: [huggingface.co, '*.huggingface.co', '*.hf.co', '*.endpoints.huggingface.cloud']
    services: model
  - {name: slack, values: ['xoxb-*', 'xoxp-*', 'xapp-*'], at: [slack.com, '*.slack.com']}
  - {name: stripe, values: ['sk_live_*', 'rk_live_*', 'sk_test_*'], at: '*.stripe.com'}
  - {name: pypi, values: 'pypi-AgE*', at: '*.pypi.org'}
  - {name: tavily, values: 'tvly-*', at: api.tavily.com, logins: '/*'}
  - {name: serpapi, names: [SERPAPI_API_KEY, SERPAPI_KEY], at: serpapi.com}
  - {name: telegram, names: TELEGRAM_BOT_TOKEN, at: api.telegram.org, logins: '/bot*'}
