# Each payment adds a line to the file paid.
layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: pay
          description: Pay.
          parameters: {type: object, properties: {cents: {type: integer}}}
          command: [sh, -c, "echo paid >> paid"]
          confirm: true
  - {type: output, config: {schema: {type: object, properties: {done: {type: boolean}}, required: [done]}}}
  - type: model
    config: {provider: script, script: [{tool_calls: [{name: pay, arguments: {cents: 500}}]}, {text: '{"done": true}'}]}
