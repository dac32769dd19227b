inputs:
  large: {type: string}
layers:
  - type: workspace
  - type: files
  - {type: tools, config: {tools: [{func: pay, confirm: true}]}}
  - type: flow
    config:
      steps:
        - {call: file_write, with: {path: small.txt, content: A note.}}
        - {call: file_write, with: {path: large.txt, content: "${inputs.large}"}}
        - {call: file_export, with: {path: small.txt}}
        - {call: pay}
        - {call: file_export, with: {path: large.txt, name: "ü + (1).txt"}}
