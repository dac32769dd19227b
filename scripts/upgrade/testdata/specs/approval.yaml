layers:
  - type: history
  - type: tools
    config:
      tools:
        - name: act
          description: Act, once someone has approved.
          command: [sh, act.sh, approval]
          confirm: true
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: call-1, name: act}]
        - text: Done.
