description: Says hello.
layers:
  - type: history
  - {type: model, config: {provider: script, script: [{text: Hello.}, {text: Hello again.}]}}
