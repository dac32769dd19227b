# Answers questions about compose from its own documentation, with citations.
#
#   compose search docs-assistant.yaml "How do I keep tenants apart?"   # needs no model
#   compose run docs-assistant.yaml "How do I keep tenants apart?"      # needs OPENAI_API_KEY
#
# --model PROVIDER/NAME swaps in another model.
description: Answers questions about compose from its documentation.
layers:
  - type: prompt
    config:
      system: >-
        You answer questions about compose, a library and command that runs LLM agents.
        Be brief, and show a spec or a command where that helps.
  - type: history
  - type: knowledge
    config:
      paths: [../../docs]
  - type: model
    config: {provider: openai, model: gpt-6-luna}
