layers:
  - type: prompt
    config: {system: You handle refunds for a shop.}
  - type: history
  - type: tools
    config: {tools: [{func: refund}]}
  - type: model
    config: {provider: openai, model: gpt-6-luna}
