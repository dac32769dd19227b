inputs:
  message: {type: string}
layers:
  - type: ask-human
  - {type: flow, config: {steps: [{call: ask_human, with: {question: "${inputs.message}", fields: [{name: username}, {name: email}]}}]}}
