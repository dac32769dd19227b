layers:
  - {type: tools, config: {tools: [{name: work, description: Do nothing., command: ["true"]}]}}
  - {type: flow, config: {steps: [{call: work}, {call: work}]}}
