layers:
  - type: history
  - {type: tools, config: {tools: [{func: pay, confirm: true, background: true}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: pay}]}, {text: I have asked.}, {text: It is paid.}]}}
