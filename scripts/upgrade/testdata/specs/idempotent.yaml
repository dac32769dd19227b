layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: act
          description: Act, in a way that is safe to repeat.
          command: [sh, act.sh, idempotent]
          idempotent: true
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: call-1, name: act}]
        - text: Done.
