inputs:
  items: {type: array}
layers:
  - {type: tools, config: {tools: [{func: pay, confirm: true}]}}
  - type: flow
    config:
      steps:
        - {for_each: "${inputs.items}", steps: [{call: pay, with: {item: "${item}"}}]}
      output: done
