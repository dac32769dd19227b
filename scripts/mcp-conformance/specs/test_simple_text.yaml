layers:
  - {type: flow, config: {steps: [{value: Some text.}]}}
