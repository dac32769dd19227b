layers:
  - type: prompt
    config: {system: You handle refunds for a shop.}
  - type: history
  - type: tools
    config: {tools: [{func: refund}]}
  - type: model
    # A script needs no key. For a real model, write {provider: openai, model: gpt-6-luna}.
    config:
      provider: script
      script:
        - tool_calls:
            - {name: refund, arguments: {order: A-1, cents: 1200}}
            - {name: refund, arguments: {order: A-2, cents: 9000}}
        - text: A-1 is refunded. A-2 is more than I may pay back.
