layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: first
          description: Act at once.
          command: [sh, act.sh, first]
        - name: second
          description: Act, once someone has approved.
          command: [sh, act.sh, second]
          confirm: true
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: call-1, name: first}]
        - tool_calls: [{id: call-2, name: second}]
        - text: Done.
