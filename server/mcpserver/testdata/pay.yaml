layers:
  - type: history
  - {type: tools, config: {tools: [{func: pay}]}}
  - type: policy
    config:
      rules:
        - {tools: pay, action: confirm, when: {to: {const: eve}}, reason: Eve is new.}
        - {tools: pay, action: confirm, reason: It is money.}
  - {type: output, config: {schema: {type: object, properties: {done: {type: boolean}}, required: [done]}}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: pay, arguments: {to: "a\u202eb\nTool: read"}}]
        - text: '{"done": true}'
