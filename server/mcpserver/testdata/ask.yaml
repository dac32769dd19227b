inputs:
  fields: {type: array, default: []}
  actions: {type: array, default: []}
layers:
  - type: ask-human
  - type: flow
    config:
      steps:
        - {call: ask_human, with: {title: Release, question: "Where\u200b to?", fields: "${inputs.fields}", actions: "${inputs.actions}"}}
