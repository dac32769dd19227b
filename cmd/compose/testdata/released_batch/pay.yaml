inputs: {invoice: {type: integer}}
layers:
  - type: history
  - {type: prompt, config: {system: You pay invoices.}}
  - type: policy
    config: {rules: [{tools: pay, when: {invoice: {const: 2}}, action: confirm}]}
  - type: tools
    config:
      tools:
        - name: pay
          description: Pay.
          parameters: {type: object, properties: {invoice: {type: integer}}}
          fixed: {invoice: "${inputs.invoice}"}
          command: [sh, -c, 'echo "$1" >> effects; [ "$1" != 3 ] || sleep 2', sh, "${args.invoice}"]
  - type: model
    config: {provider: script, script: [{tool_calls: [{name: pay}]}, {text: Paid.}]}
