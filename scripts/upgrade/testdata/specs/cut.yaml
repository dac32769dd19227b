layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: act
          description: Act, in a way that is not safe to repeat.
          command: [sh, act.sh, cut]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: call-1, name: act}]
        - text: Done.
