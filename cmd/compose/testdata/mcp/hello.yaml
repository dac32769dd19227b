layers:
  - {type: model, config: {provider: script, script: [{text: Hello there.}]}}
