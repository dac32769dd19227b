layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: act
          description: Act at once.
          command: [sh, act.sh, plain]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: call-1, name: act}]
        - text: Done.
