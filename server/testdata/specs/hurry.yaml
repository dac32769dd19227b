layers:
  - type: history
  - type: ask-human
    config: {timeout: 300ms}
  - type: policy
    config: {rules: [{tools: ship, action: confirm, expires: 300ms}]}
  - type: tools
    config: {tools: [{func: ship}]}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: ask_human, arguments: {question: "Now?"}}]
        - tool_calls: [{name: ship}]
        - text: Nobody was there.
