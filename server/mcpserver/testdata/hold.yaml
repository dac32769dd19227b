layers:
  - type: history
  - {type: tools, config: {tools: [{func: hold}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: hold}]}, {text: All done.}]}}
