layers:
  - {type: tools, config: {tools: [{func: pay}]}}
  - {type: policy, config: {rules: [{tools: pay, action: confirm, approvers: [finance]}]}}
  - {type: flow, config: {steps: [{call: pay}]}}
