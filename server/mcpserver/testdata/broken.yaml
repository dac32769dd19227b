layers:
  - {type: tools, config: {tools: [{func: pay}]}}
  - {type: flow, config: {steps: [{call: pay}, {fail: It broke.}]}}
