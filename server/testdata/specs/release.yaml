layers:
  - type: history
  - {type: context, config: {values: {team: payments}}}
  - type: ask-human
  - type: tools
    config: {tools: [{func: ship, confirm: true}]}
  - type: model
    config:
      provider: script
      price: {input: 2.5, output: 10}
      script:
        - text: The build is green. I need two things before I ship.
          tool_calls:
            - name: ask_human
              arguments:
                title: Release 2.4 is ready
                question: Where should it go first?
                fields:
                  - {name: region, type: select, label: Region, required: true, options: [Europe, Americas]}
                  - {name: notes, type: file, label: Release notes}
                actions: [{id: go, label: Go ahead}, {id: hold, label: Hold it}]
        - tool_calls: [{name: ship, arguments: {version: "2.4", build: 9007199254740993}}]
        - text: Version 2.4 is out in Europe.
