layers:
  - type: ask-human
  - {type: flow, config: {steps: [{call: ask_human, with: {question: "Who are you?", fields: [{name: name}]}}]}}
