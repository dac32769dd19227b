inputs: {name: {type: string}}
layers:
  - type: history
  - type: policy
    config:
      rules: [{tools: act, when: {name: {const: waits}}, action: confirm}]
  - type: tools
    config:
      tools:
        - name: act
          description: Act for one row of a batch.
          parameters: {type: object, properties: {name: {type: string}}}
          fixed: {name: "${inputs.name}"}
          command: [sh, act.sh, "${args.name}"]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: call-1, name: act}]
        - text: Done.
