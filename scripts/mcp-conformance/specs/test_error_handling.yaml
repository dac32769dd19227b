layers:
  - {type: flow, config: {steps: [{fail: This flow always fails.}]}}
