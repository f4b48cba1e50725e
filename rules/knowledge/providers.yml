# Hosted models, and the requests that are prompts to them: completions, embeddings and reranking.
# An upload of a file or a batch is no prompt. Here a * in a name stays within its label. List no
# name under which a customer can run a server; `--define model_servers=NAME` declares yours.
strayflow_knowledge: 1

model_providers:
  - name: openai
    at: [api.openai.com, eu.api.openai.com, us.api.openai.com]
    prompts: [POST /v1/chat/completions, POST /v1/completions, POST /v1/responses,
              POST /v1/responses/compact, POST /v1/responses/input_tokens, POST /v1/embeddings,
              POST /v1/moderations]
  - name: azure
    at: ['*.openai.azure.com', '*.services.ai.azure.com', '*.cognitiveservices.azure.com']
    prompts: [POST /openai/*/completions, POST /openai/*/embeddings, POST /openai/responses,
              POST /openai/v1/responses, POST /models/chat/completions, POST /models/embeddings,
              POST /anthropic/v1/messages]
  - name: anthropic
    at: api.anthropic.com
    prompts: [POST /v1/messages, POST /v1/messages/count_tokens, POST /v1/complete,
              POST /v1/chat/completions]
  - name: google
    at: [generativelanguage.googleapis.com, aiplatform.googleapis.com, '*-aiplatform.googleapis.com']
    prompts: ['POST /v1*/models/*:generateContent', 'POST /v1*/models/*:streamGenerateContent',
              'POST /v1*/models/*:embedContent', 'POST /v1*/models/*:batchEmbedContents',
              'POST /v1*/models/*:countTokens', 'POST /v1*/publishers/*/models/*:predict',
              'POST /v1*/publishers/*/models/*:rawPredict',
              'POST /v1*/publishers/*/models/*:streamRawPredict',
              POST /v1beta/openai/chat/completions, POST /v1beta/openai/embeddings,
              POST /v1*/endpoints/openapi/chat/completions]
  # Regions are spelt out so far that bedrock-runtime.s3.amazonaws.com, a bucket, does not fit.
  - name: bedrock
    at: ['bedrock-runtime.us-*.amazonaws.com', 'bedrock-runtime.eu-*.amazonaws.com',
         'bedrock-runtime.ap-*.amazonaws.com', 'bedrock-runtime.ca-*.amazonaws.com',
         'bedrock-runtime.sa-*.amazonaws.com', 'bedrock-runtime.me-*.amazonaws.com',
         'bedrock-runtime.af-*.amazonaws.com', 'bedrock-runtime.il-*.amazonaws.com',
         'bedrock-runtime.mx-*.amazonaws.com', 'bedrock-runtime-fips.us-*.amazonaws.com']
    prompts: [POST /model/*/converse, POST /model/*/converse-stream, POST /model/*/invoke,
              POST /model/*/invoke-with-response-stream, POST /openai/v1/chat/completions]
  - name: huggingface
    at: [router.huggingface.co, api-inference.huggingface.co]
    prompts: [POST */chat/completions, POST */v1/embeddings, POST */pipeline/feature-extraction*]
  - name: cohere
    at: [api.cohere.com, api.cohere.ai]
    prompts: [POST /v1/chat, POST /v2/chat, POST /v1/embed, POST /v2/embed, POST /v1/rerank,
              POST /v2/rerank, POST /compatibility/v1/chat/completions]
  - name: openai-compatible
    at: [api.mistral.ai, api.groq.com, api.together.xyz, api.together.ai, api.fireworks.ai,
         api.deepseek.com, api.x.ai, openrouter.ai, api.perplexity.ai, api.cerebras.ai,
         api.sambanova.ai, api.deepinfra.com, integrate.api.nvidia.com, api.voyageai.com,
         api.jina.ai, api.moonshot.ai, dashscope.aliyuncs.com, dashscope-intl.aliyuncs.com,
         models.github.ai]
    prompts: [POST */chat/completions, POST */v1/completions, POST */embeddings, POST */v1/responses,
              POST */v1/rerank]
